//! webdataset
