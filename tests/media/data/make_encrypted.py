"""Writes a Parquet file whose footer is plain and whose column `secret` is encrypted."""

import base64
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.parquet import encryption


class UnwrappedKeys(encryption.KmsClient):
    def wrap_key(self, key_bytes: bytes, master_key_identifier: str) -> bytes:
        return base64.b64encode(key_bytes)


def main() -> None:
    settings = encryption.EncryptionConfiguration(
        footer_key="footer", column_keys={"column": ["secret"]}, plaintext_footer=True
    )
    properties = encryption.CryptoFactory(lambda _: UnwrappedKeys()).file_encryption_properties(
        encryption.KmsConnectionConfig(), settings
    )
    table = pa.table({"open": [1, 2], "secret": [3, 4]})
    path = Path(__file__).with_name("encrypted_column.parquet")
    pq.write_table(table, path, encryption_properties=properties, store_schema=False)


if __name__ == "__main__":
    main()
