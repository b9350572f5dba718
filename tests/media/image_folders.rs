//! Folders of class folders.

use std::{fs, path::Path};

use tensorfeed::{
    Cardinality, ErrorKind,
    image::{self, Channels, ClassFolders},
    prelude::*,
};

use crate::samples::{picture, picture_png};

fn create(root: &Path, names: &[&str]) {
    for path in names.iter().map(|name| root.join(name)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, picture_png()).unwrap();
    }
}

async fn labelled(folders: &ClassFolders) -> Vec<String> {
    folders.files().map(|(file, label)| format!("{} {label}", file.name())).to_vec().await.unwrap()
}

#[tokio::test]
async fn subfolders_are_classes_whatever_the_root_is_called() {
    let temp = tempfile::tempdir().unwrap();
    for name in ["plain", "slash/", "pets [v1] {a,b}", "what?*"] {
        let root = temp.path().join(name);
        create(&root, &["dog/4.JPEG", "cat/1.jpg", "cat/old/2.png", "cat-like/3.webp"]);
        create(
            &root,
            &["cover.jpg", "cat/._1.jpg", ".cache/5.jpg", "notes/a.txt", "dog/Thumbs.db"],
        );
        let folders = ClassFolders::list(&root).await.unwrap();
        assert_eq!(folders.classes(), ["cat", "cat-like", "dog"]);
        assert_eq!(labelled(&folders).await, ["3.webp 1", "1.jpg 0", "2.png 0", "4.JPEG 2"]);
        assert_eq!(folders.files().cardinality(), Cardinality::Exact(4));
    }
    let url = format!("file://{}/plain", temp.path().display());
    assert_eq!(ClassFolders::list(url).await.unwrap().classes().len(), 3);
}

#[tokio::test]
async fn a_png_named_jpg_is_decoded_by_its_content() {
    let root = tempfile::tempdir().unwrap();
    create(root.path(), &["cat/1.jpg"]);
    let files = ClassFolders::list(root.path()).await.unwrap().files();
    let images = files.try_map(|(file, _)| image::decode(&fs::read(file.path())?, Channels::Rgb));
    assert_eq!(images.to_vec().await.unwrap(), [picture()]);
}

#[tokio::test]
async fn another_folders_classes_keep_labels_aligned() {
    let root = tempfile::tempdir().unwrap();
    create(root.path(), &["dog/1.jpg"]);
    let folders = ClassFolders::list(root.path()).await.unwrap();
    assert_eq!(labelled(&folders.clone().with_classes(["cat", "dog"]).unwrap()).await, ["1.jpg 1"]);
    for (classes, words) in [(["cat", "cow"], "`dog` is not among"), (["dog", "dog"], "twice")] {
        let error = folders.clone().with_classes(classes).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_folder_without_classes_is_not_found() {
    let root = tempfile::tempdir().unwrap();
    create(root.path(), &["flat/1.jpg", "text/cat/1.txt"]);
    for name in ["flat", "text", "missing"] {
        let error = ClassFolders::list(root.path().join(name)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    }
}
