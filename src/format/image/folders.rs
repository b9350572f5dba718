//! A folder with one subfolder of images for each class.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Dataset, DatasetExt, Error, ErrorKind, Result,
    engine::task,
    storage::{File, Storage},
};

/// Images that cannot be decoded are listed too, so that they fail aloud instead of going missing.
const EXTENSIONS: [&str; 14] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "avif", "bmp", "gif", "heic", "pgm", "ppm", "tif", "tiff",
    "webp",
];

/// The images in a folder such as `train/cat/1.jpg`, `train/dog/2.png`, labelled by subfolder.
///
/// Classes are the subfolders that hold an image at any depth, numbered from 0 in the order of their
/// names' bytes. Hidden files, files without an image's extension, and files beside the subfolders
/// are left out. The listing stays in memory.
///
/// ```
/// # use tensorfeed::{image::ClassFolders, prelude::*};
/// # tensorfeed::__doctest(async {
/// # let root = tempfile::tempdir()?;
/// # for class in ["dog", "cat"] {
/// #     std::fs::create_dir(root.path().join(class))?;
/// #     std::fs::write(root.path().join(class).join("1.jpg"), "")?;
/// # }
/// let pets = ClassFolders::list(root.path()).await?;
/// assert_eq!(pets.classes(), ["cat", "dog"]);
/// assert_eq!(pets.files().map(|(_file, label)| label).to_vec().await?, [0, 1]);
/// # Ok(()) });
/// ```
#[derive(Clone)]
#[doc(alias("image_dataset_from_directory", "ImageFolder"))]
pub struct ClassFolders {
    root: File,
    files: Arc<[File]>,
    classes: Vec<String>,
}

impl ClassFolders {
    /// Lists the folder at a path or a URL, which is taken literally.
    ///
    /// # Errors
    ///
    /// `NotFound`, if no subfolder holds an image.
    pub async fn list(root: impl AsRef<Path>) -> Result<Self> {
        Self::from_listing(root.as_ref().into(), Dataset::list_files(pattern(root.as_ref()))).await
    }

    /// As [`list`](Self::list), with the settings of `storage`.
    pub async fn list_in(storage: &Storage, root: impl AsRef<Path>) -> Result<Self> {
        Self::from_listing(storage.file(&root), storage.list_files(pattern(root.as_ref()))).await
    }

    async fn from_listing(root: File, listing: Dataset<File>) -> Result<Self> {
        let mut files = listing.to_vec().await?;
        task::offload(move || {
            files.retain(|file| is_image(file.name()));
            if files.is_empty() {
                let message = "no subfolder holds an image: expected names such as `cat/1.jpg`";
                return Err(Error::new(ErrorKind::NotFound, message).with_file(root.path()));
            }
            let classes: BTreeSet<_> = files.iter().map(|file| class_of(file, &root)).collect();
            let classes = classes.into_iter().map(String::from).collect();
            Ok(Self { root, files: files.into(), classes })
        })
        .await?
    }

    /// Numbers the classes as in `classes`. Give a validation folder the training folder's, so that
    /// the labels agree even if it lacks a class.
    ///
    /// # Errors
    ///
    /// `InvalidInput`, if a name is repeated, or a subfolder's is missing.
    #[doc(alias = "class_names")]
    pub fn with_classes(self, classes: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        let classes: Vec<String> = classes.into_iter().map(|name| name.as_ref().into()).collect();
        let mut known = BTreeSet::new();
        if let Some(name) = classes.iter().find(|&name| !known.insert(name.as_str())) {
            return Err(Error::invalid(format!("the class `{name}` is named twice")));
        }
        if let Some(file) = self.files.iter().find(|f| !known.contains(class_of(f, &self.root))) {
            let name = class_of(file, &self.root);
            let message = format!("`{name}` is not among the classes: add it, or move its folder");
            return Err(Error::invalid(message).with_file(file.path()));
        }
        Ok(Self { classes, ..self })
    }

    /// The names of the classes. A label is an index into them.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each file and its label, sorted by path and so by class: shuffle all of it before training,
    /// with [`global_shuffle`](crate::DatasetExt::global_shuffle).
    pub fn files(&self) -> Dataset<(File, i64)> {
        let labels: HashMap<_, _> = self.classes.iter().cloned().zip(0..).collect();
        let root = self.root.clone();
        Dataset::from_files(self.files.iter()).map(move |file| {
            let label = labels[class_of(&file, &root)];
            (file, label)
        })
    }
}

fn class_of<'a>(file: &'a File, root: &File) -> &'a str {
    let class = if file.is_local() {
        let below = Path::new(file.path()).strip_prefix(root.path()).ok();
        below.and_then(|path| path.iter().next()?.to_str())
    } else {
        // On Windows a `Path` would also split a key at a backslash.
        let below = file.path().strip_prefix(root.path());
        below.and_then(|key| key.split('/').find(|segment| !segment.is_empty()))
    };
    class.expect("a listed file is below its root")
}

fn is_image(name: &str) -> bool {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

/// Matches every file in the subfolders of `root`, whose own name may look like a pattern.
fn pattern(root: &Path) -> PathBuf {
    let escape = |c: char| if "*?[{}".contains(c) { format!("[{c}]") } else { c.into() };
    let root: String = root.to_string_lossy().chars().map(escape).collect();
    // On Windows `Path::join` would put a backslash into a URL.
    let slash = if root.is_empty() || root.ends_with('/') { "" } else { "/" };
    format!("{root}{slash}*/**/*").into()
}

impl fmt::Debug for ClassFolders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClassFolders")
            .field("root", &self.root.path())
            .field("files", &self.files.len())
            .field("classes", &self.classes.len())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slash_divides_keys_on_any_system() {
        for root in ["s3://b/pets", "s3://b/pets/"] {
            assert_eq!(pattern(root.as_ref()).to_str(), Some("s3://b/pets/*/**/*"));
            assert_eq!(class_of(&r"s3://b/pets/a\b/c/1.jpg".into(), &root.into()), r"a\b");
        }
        assert_eq!(class_of(&"s3://b/cat/1.jpg".into(), &"s3://b".into()), "cat");
        assert_eq!(class_of(&"s3://b/pets/./1.jpg".into(), &"s3://b/pets".into()), ".");
        assert_eq!(pattern("".as_ref()).to_str(), Some("*/**/*"));
    }
}
