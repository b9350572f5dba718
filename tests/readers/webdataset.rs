use tensorfeed::{ErrorKind::BadElement, prelude::*, testing, webdataset::Reader};

use crate::{Folder, gzip, observe};

#[tokio::test]
async fn samples_and_their_errors_resume_at_every_step() {
    let mut tar = tar::Builder::new(Vec::new());
    for key in 0..8 {
        let fields = [("jpg", vec![key; 100_000]), ("cls", vec![b'0' + key])];
        for (field, data) in &fields[..if key == 5 { 1 } else { 2 }] {
            let mut header = tar::Header::new_gnu();
            header.set_size(data.len() as u64);
            tar.append_data(&mut header, format!("{key}.{field}"), &data[..]).unwrap();
        }
    }
    let (folder, content) = (Folder::new(), tar.into_inner().unwrap());
    for file in [folder.put("a", &content), folder.put("b", gzip(&content))] {
        let samples = || Reader::new().require(["png;jpg", "cls"]).read(&file);
        let labels = samples().try_map(|sample| tensorfeed::ok(sample.text("cls")?.parse::<u8>()?));
        let expected =
            (0..8).map(|key| if key == 5 { Err(BadElement) } else { Ok(key.to_string()) });
        assert!(observe::run(labels).await.into_iter().eq(expected));
        let undecodable =
            samples().try_map(|sample| sample.decode("jpg", |_| Err::<(), _>("planted")));
        let message = undecodable.to_vec().await.unwrap_err().to_string();
        assert!(
            message.ends_with(r#"record 0: the sample "0" has a bad "jpg": planted"#),
            "{message}"
        );
        testing::check_resumes(samples).await;
        assert_eq!(samples().ignore_errors().batch(4).to_vec().await.unwrap()[1].len(), 3);
    }
}
