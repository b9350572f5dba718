//! A table as people, Windows and spreadsheets save it gives the clean result, or says why not.

use tensorfeed::{
    Result,
    csv::{Columns, Reader},
    ndarray::{Array1, Array2, array},
    prelude::*,
};

use crate::{Folder, refusal, utf16};

const CLEAN: &str = "sepal_length,petal_width,species\n5.1,0.2,setosa\n7,-1.4,versicolor\n";

async fn read(reader: Reader, file: impl AsRef<[u8]>) -> Result<(Array2<f32>, Array1<i64>)> {
    let folder = Folder::new();
    let rows = reader.read(folder.write("iris.csv", file)).to_vec().await?;
    let columns = Columns::new(["sepal_length", "petal_width"]);
    columns.classes("species", ["setosa", "versicolor"]).parse(&rows)
}

fn clean() -> (Array2<f32>, Array1<i64>) {
    (array![[5.1, 0.2], [7.0, -1.4]], array![0, 1])
}

fn each_line(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

#[tokio::test]
async fn these_read_like_the_clean_file() {
    let european = CLEAN.replace(',', ";").replace('.', ",");
    let quoted = each_line(|line| format!("\"{}\"", line.replace(',', "\",\"")));
    let variants = [
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\r\r\n"),
        CLEAN.replacen('\n', "\r\n", 1),
        CLEAN.trim_end().into(),
        format!("\n \n{}\n,,\n,,\n", CLEAN.replace("setosa\n", "setosa\n\n   \n")),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        european.replace(';', "\t"),
        format!("Irises, 2021\n\n{european}"),
        format!("sep=;\n{european}"),
        european,
        quoted.replace('.', ","),
        quoted.replace(',', "\t"),
        quoted.replace(',', ", "),
        quoted,
        each_line(|line| format!("{line},")),
        each_line(|line| format!("{line},,,,,,")),
        CLEAN.replace("sa\n", "sa,\n").replace("or\n", "or,\n"),
        each_line(|line| line.split(',').rev().collect::<Vec<_>>().join(",")),
        each_line(|line| format!("{},{line}", if line.ends_with("species") { "" } else { "0" })),
        CLEAN.replace("sepal_length,petal_width", "Sepal Length ,PETAL.WIDTH"),
        format!("# {CLEAN}"),
        format!("Iris report,,\n,,\n{CLEAN}"),
        format!("Iris report\n{CLEAN}"),
        format!("Irises, 2021\n\n{CLEAN}"),
        format!("Values,,\n{CLEAN}"),
        format!("# Exported: May 7, 2021\n# Source: the garden\n{CLEAN}"),
        CLEAN.replace("5.1,0.2,setosa", " 5.1 ,\u{A0}0.2, Setosa "),
        CLEAN.replace("5.1", "5.1E+00").replace('7', "+7.").replace('-', "\u{2212}"),
    ];
    for text in variants {
        for file in [utf16(&text), text.clone().into()] {
            let result = read(Reader::new(), file).await;
            assert_eq!(
                result.unwrap_or_else(|error| panic!("{text:?}: {error}")),
                clean(),
                "{text:?}"
            );
        }
    }
}

#[tokio::test]
async fn these_name_their_line_and_cause() {
    let cell = |text| CLEAN.replace("5.1", text);
    let cases = [
        (cell("n/a"), 2, "Reader::missing"),
        (cell("#DIV/0!"), 2, "Reader::missing"),
        (cell(""), 2, "Columns::default"),
        (cell("5.1 cm"), 2, "no unit"),
        (cell("(5.1)"), 2, "brackets"),
        (cell("5.1-"), 2, "sign in front"),
        (cell("５.１"), 2, "ASCII digits"),
        (cell("1e60"), 2, "range"),
        (cell("\"1,234\""), 2, "Reader::thousands"),
        (cell("\"1,234.5\""), 2, "Reader::thousands"),
        (cell("1 234.5"), 2, "Reader::thousands"),
        (cell("\"5,1\""), 2, "Reader::decimal"),
        (cell("5,1"), 2, "must be in quotes"),
        (cell("\"5.1"), 2, "never closed"),
        (CLEAN.replace("setosa", "setosa."), 2, "not one of the classes"),
        (CLEAN.replace("setosa", ""), 2, "default_label"),
        (CLEAN.replace("species\n", "species\ncm,cm,\n"), 2, "\"cm\""),
        (CLEAN.replace("species", "kind"), 2, "no column \"species\""),
        (format!("{CLEAN}12.1,-1.2,Total\n"), 4, "\"Total\""),
        (format!("{CLEAN}\u{FEFF}{CLEAN}"), 4, "repeats the header"),
        (format!("```csv\n{CLEAN}```\n"), 5, "code fence"),
        (format!("{CLEAN}# end\n"), 4, "Reader::comment"),
        (CLEAN.split_once('\n').unwrap().1.into(), 1, "header(false)"),
        (CLEAN.replace(',', " "), 2, "Reader::delimiter"),
        ("a,b;c\nx,y;z\n".into(), 1, "Reader::delimiter"),
        ("Report,\ntext,label\nfine,good\n".into(), 1, "skip_lines(1)"),
        ("sepal_length;petal_width;species\n1.234;2;setosa".into(), 2, "Reader::decimal"),
        ("sepal_length;petal_width;species\n1,234;2;setosa".into(), 2, "Reader::decimal"),
        ("sepal_length;petal_width;species\n1.234;2,5;setosa".into(), 2, "Reader::thousands"),
        ("sepal_length,petal_width,Species,SPECIES\n1,2,a,b".into(), 2, "fits both"),
        ("{\"a\":1,\"b\":2}\n".into(), 1, "jsonl::read"),
    ];
    for (file, line, cause) in cases {
        let error = refusal(read(Reader::new(), &file).await, &["iris.csv", cause]);
        assert_eq!(error.line(), Some(line), "{error}");
    }
}

#[tokio::test]
async fn the_option_that_a_message_names_mends_it() {
    let new = Reader::new;
    let names = ["sepal_length", "petal_width", "species"];
    let cases = [
        (new().names(names), CLEAN.split_once('\n').unwrap().1.into()),
        (new().delimiter(' '), CLEAN.replace(',', "  ")),
        (new().skip_lines(1), format!("\"An, odd, title\n{CLEAN}")),
        (new().comment('#'), format!("{CLEAN}# end\n")),
    ];
    for (reader, file) in cases {
        assert_eq!(read(reader, file).await.unwrap(), clean());
    }

    let numbers = async |reader, a, b| {
        let file = format!("sepal_length;petal_width;species\n{a};{b};setosa");
        read(reader, file).await.unwrap().0
    };
    assert_eq!(numbers(new().decimal(','), "1,250", "2").await, array![[1.25, 2.0]]);
    assert_eq!(numbers(new(), "1,250", "0,5").await, array![[1.25, 0.5]]);
    assert_eq!(numbers(new().thousands(','), "1,250", "-1,000.5").await, array![[1250.0, -1000.5]]);
    assert_eq!(numbers(new().thousands('.'), "1.250", "1.000,5").await, array![[1250.0, 1000.5]]);
    assert_eq!(
        numbers(new().thousands(' '), "1 250", "1\u{202F}000,5").await,
        array![[1250.0, 1000.5]]
    );

    let latin =
        [b"note,", CLEAN.replace("\n5", "\n?,5").replace("\n7", "\n,7").as_bytes()].concat();
    let latin: Vec<_> = latin.iter().map(|&byte| if byte == b'?' { 0xE9 } else { byte }).collect();
    refusal(read(new(), &latin).await, &["line 2", "Reader::encoding"]);
    assert_eq!(read(new().encoding("windows-1252"), &latin).await.unwrap(), clean());
}

#[tokio::test]
async fn unusual_headers_are_still_headers() {
    let folder = Folder::new();
    let cases: [(&str, &[&str]); 7] = [
        ("country,2019,2020\nPeru,1,2\n", &["country", "2019", "2020"]),
        (",0,1\n0,1.5,2\n", &["", "0", "1"]),
        (",value\nx,y\nz,1\n", &["", "value"]),
        ("a,,\n1,2,3\n", &["a", "", ""]),
        ("id,tags\n1,a|b\n2,c|d\n", &["id", "tags"]),
        ("text\nplain\n\"with, comma\"\nwith; semicolon\n", &["text"]),
        ("name, full\tage\nDoe, J\t5\n", &["name, full", "age"]),
    ];
    for (file, names) in cases {
        let rows = Reader::new().read(folder.write("a.csv", file)).to_vec().await.unwrap();
        assert_eq!(rows[0].names().unwrap(), names);
        assert_eq!(rows.len(), file.lines().count() - 1);
    }
    let spectra = folder.write("a.csv", "400.5,401\n1,2\n");
    refusal(Reader::new().read(&spectra).to_vec().await, &["header(true)"]);
    let rows = Reader::new().header(true).read(&spectra).to_vec().await.unwrap();
    assert_eq!(rows[0].get("400.5").unwrap(), "1");
}

#[tokio::test]
async fn another_column_never_chooses_a_decimal_mark() {
    let prices = async |file: &str| {
        let folder = Folder::new();
        let rows = Reader::new().read(folder.write("a.csv", file)).to_vec().await?;
        let by_row: Result<Vec<f64>> =
            rows.iter().map(|row| Ok(row.parse("price")?.unwrap())).collect();
        let array = Columns::<f64>::new(["price"]).parse(&rows).map(|a| a.into_iter().collect());
        assert_eq!(by_row.as_ref().ok(), array.as_ref().ok(), "{file}");
        array
    };
    for file in [
        "tags,price\n\"1,2\",15\n3,\"1,234\"\n",
        "tags\tprice\n1,2\t15\n3\t1,234\n",
        "size\tprice\n0,5\t15\n3\t1.234\n",
        "version,price\n1.2,\"0,5\"\n3,1.234\n",
        "version;price\n1.2;15\n3;1.234\n",
    ] {
        refusal(prices(file).await, &["Reader::decimal"]);
    }
    for file in [
        "tags,price\n\"1,2\",0.5\n3,1.234\n",
        "tags;price\n1,2;0.5\n3;1.234\n",
        "version\tprice\n1.2\t0,5\n3\t1,234\n",
    ] {
        assert_eq!(prices(file).await.unwrap(), [0.5, 1.234], "{file}");
    }
}
