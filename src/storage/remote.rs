use super::{File, Storage, pattern::Glob};
use crate::{Error, Result};

pub(super) async fn list(_: &Storage, _: &str, _: &[Glob], _: &mut Vec<File>) -> Result<String> {
    Err(Error::invalid("only local files can be listed"))
}
