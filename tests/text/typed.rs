//! Rows as written, and into serde types.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use tensorfeed::{
    Result,
    csv::{self, Reader},
    prelude::*,
};

use crate::{Folder, refusal};

async fn read<T: DeserializeOwned + Send + 'static>(file: &str) -> Result<Vec<T>> {
    let folder = Folder::new();
    csv::read_as(folder.write("a.csv", file)).to_vec().await
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Size {
    Small,
    Large,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Item {
    zip_code: String,
    price: Option<f32>,
    #[serde(alias = "kind")]
    size: Size,
    #[serde(default)]
    sold: bool,
}

#[tokio::test]
async fn a_text_column_is_kept_as_written() {
    let file = "id,text\n1,null\n2,NA\n3,007\n4,1.50\n5, a \n6,\n";
    let texts: Vec<_> =
        read::<(u8, String)>(file).await.unwrap().into_iter().map(|row| row.1).collect();
    assert_eq!(texts, ["null", "NA", "007", "1.50", " a ", ""]);
}

#[tokio::test]
async fn structs_are_matched_by_name() {
    let items = read::<Item>("Kind;extra;Zip Code;PRICE\nLARGE;x;007;1,5\n small ;y;NA;\n").await;
    let item = |zip: &str, price, size| Item { zip_code: zip.into(), price, size, sold: false };
    assert_eq!(
        items.unwrap(),
        [item("007", Some(1.5), Size::Large), item("NA", None, Size::Small)]
    );
    let row = csv::parse_line("1,,small,no").unwrap();
    assert_eq!(row.deserialize::<Item>().unwrap(), item("1", None, Size::Small));
}

#[tokio::test]
async fn errors_name_the_file_line_and_column() {
    let head = "zip_code,price,size\na,1,small\n";
    let with = async |row| read::<Item>(&format!("{head}{row}")).await;
    refusal(with("b,NA,small").await, &["a.csv, line 3", "column \"price\"", "Reader::missing"]);
    refusal(with("b,1,huge").await, &["line 3", "column \"size\"", "\"huge\" is not one of"]);
    refusal(
        read::<Item>("zip,size\na,small").await,
        &["no column \"zip_code\"", "\"zip\", \"size\""],
    );
    refusal(read::<Item>("zip_code,size,size\na,small,large").await, &["fits both"]);
    refusal(read::<(String, u8)>(head).await, &["line 2", "takes only 2"]);
    refusal(read::<(String, u8, Size, u8)>(head).await, &["needs more"]);
    refusal(read::<(u8, u8)>("a,b\n1,").await, &["column \"b\"", "`Option`"]);
    refusal(read::<BTreeMap<String, Vec<u8>>>("a,b\n1,2").await, &["one cell cannot fill"]);
}

#[tokio::test]
async fn sequences_maps_and_flattened_fields() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Wide {
        id: String,
        #[serde(flatten)]
        rest: BTreeMap<String, Option<f64>>,
    }
    let file = "id,x,y\n007,1,2.5\n";
    assert_eq!(read::<(String, [f32; 2])>(file).await.unwrap(), [("007".into(), [1.0, 2.5])]);
    assert_eq!(read::<(u8, Vec<f32>)>(file).await.unwrap(), [(7, vec![1.0, 2.5])]);
    assert_eq!(read::<BTreeMap<String, String>>(file).await.unwrap()[0]["id"], "007");
    assert_eq!(read::<f32>("x\n1.5\n").await.unwrap(), [1.5]);
    let rest = [("x".into(), None), ("y".into(), Some(2.5))].into();
    assert_eq!(read::<Wide>("id,x,y\n007,,2.5").await.unwrap(), [Wide { id: "007".into(), rest }]);
}

#[tokio::test]
async fn a_row_serializes_without_losing_a_value() {
    let folder = Folder::new();
    let path = folder.write("a.csv", "b ,a,a,a.1\n\n007,\"x\ny\",,1.0\n");
    let row = csv::read(&path).to_vec().await.unwrap().remove(0);
    assert_eq!(
        serde_json::to_string(&row).unwrap(),
        r#"{"b":"007","a":"x\ny","a.2":"","a.1":"1.0"}"#
    );
    assert_eq!((row.file(), row.line()), (path.to_str(), Some(3)));
    refusal(row.get("a"), &["line 3", "fits both"]);

    let row = Reader::new().header(false).read(&path).to_vec().await.unwrap().remove(0);
    assert_eq!(serde_json::to_string(&row).unwrap(), r#"["b ","a","a","a.1"]"#);
}
