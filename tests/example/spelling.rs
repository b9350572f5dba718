//! Random valid records, in every spelling that protobuf allows.

use prost::encoding::encode_varint;
use rand::{RngExt, SeedableRng, rngs::StdRng};

pub(crate) struct Speller {
    pub(crate) rng: StdRng,
    /// The chance of each departure from the usual spelling.
    oddness: f64,
}

impl Speller {
    pub(crate) fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), oddness: [0.0, 0.05, 0.3][seed as usize % 3] }
    }

    /// A `SequenceExample`, which is also an `Example` with an unknown field.
    pub(crate) fn record(&mut self) -> Vec<u8> {
        let mut record = self.repeat(1, |this| this.field(1, |this| this.map(Self::feature)));
        record.extend(self.repeat(1, |this| this.field(2, |this| this.map(Self::steps))));
        record
    }

    fn map(&mut self, value: fn(&mut Self, u32) -> Vec<u8>) -> Vec<u8> {
        let entries = self.rng.random_range(0..4);
        self.repeat(entries, |this| {
            this.field(1, |this| {
                let keys = ["x", "x", "x", "i", "y", "", "a key of more than sixteen bytes"];
                let key = this.repeat(1, |this| {
                    this.field(1, |this| keys[this.rng.random_range(..keys.len())].into())
                });
                let kind = this.rng.random_range(1..=3);
                let value = this.repeat(1, |this| this.field(2, |this| value(this, kind)));
                if this.odd() { [value, key].concat() } else { [key, value].concat() }
            })
        })
    }

    fn steps(&mut self, kind: u32) -> Vec<u8> {
        let steps = self.rng.random_range(0..4);
        self.repeat(steps, |this| this.field(1, |this| this.feature(kind)))
    }

    fn feature(&mut self, kind: u32) -> Vec<u8> {
        self.repeat(1, |this| {
            let kind = if this.odd() { this.rng.random_range(1..=3) } else { kind };
            this.field(kind, |this| this.repeat(1, |this| this.values(kind)))
        })
    }

    fn values(&mut self, kind: u32) -> Vec<u8> {
        let count = [0, 1, 1, 1, 2, 2, 3, 40][self.rng.random_range(..8_usize)];
        let value = |this: &mut Self| match kind {
            1 => (0..this.rng.random_range(0..5)).map(|_| this.rng.random::<u8>()).collect(),
            2 => this.rng.random::<[u8; 4]>().to_vec(),
            _ => {
                let shift = if this.rng.random() { 62 } else { this.rng.random_range(0..64) };
                let value = this.rng.random::<u64>() >> shift;
                this.varint(value)
            }
        };
        match (kind, self.odd()) {
            (1, _) => self.repeat(count, |this| this.field(1, value)),
            (2, true) => self.repeat(count, |this| [vec![0x0d], value(this)].concat()),
            (_, true) => self.repeat(count, |this| [vec![0x08], value(this)].concat()),
            _ => self.field(1, |this| (0..count).flat_map(|_| value(this)).collect()),
        }
    }

    /// Usually `count` fields; now and then another number, with unknown ones among them.
    fn repeat(&mut self, count: usize, field: impl Fn(&mut Self) -> Vec<u8>) -> Vec<u8> {
        const UNKNOWN: [&[u8]; 5] = [
            b"\x78\xac\x02",
            b"\x79eight by",
            b"\x7a\x03abc",
            b"\x7b\x08\x01\x0b\x0c\x7c",
            b"\xfd\x01four",
        ];
        let count = if self.odd() { self.rng.random_range(0..3) } else { count };
        let mut message = Vec::new();
        for index in 0..=count {
            if self.odd() {
                message.extend(UNKNOWN[self.rng.random_range(..UNKNOWN.len())]);
            }
            if index < count {
                message.extend(field(self));
            }
        }
        message
    }

    fn field(&mut self, number: u32, body: impl FnOnce(&mut Self) -> Vec<u8>) -> Vec<u8> {
        let body = body(self);
        [self.varint(u64::from(number << 3 | 2)), self.varint(body.len() as u64), body].concat()
    }

    fn varint(&mut self, value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode_varint(value, &mut bytes);
        while bytes.len() < 10 && self.odd() {
            *bytes.last_mut().unwrap() |= 0x80;
            bytes.push(0);
        }
        bytes
    }

    fn odd(&mut self) -> bool {
        self.rng.random_bool(self.oddness)
    }
}
