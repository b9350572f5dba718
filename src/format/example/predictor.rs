//! Reading a map entry by its likeness to those in the same place of earlier records.
//!
//! One writer keeps to one order of keys, and many features keep their size. An entry with the
//! same length, and the same bytes before its values, has the same key and layout. Where the size
//! varies, guessing it costs more than it saves, so the first miss leaves only the key to guess.

use super::{
    encoded::{Encoded, FEATURES, Form},
    keys::Keys,
    wire::Parsed,
};

/// A record with more entries than this has the rest read afresh each time.
const MAX_PLACES: usize = 4096;
/// A length that no entry has.
const VARIES: usize = usize::MAX;

pub(super) struct Predictor<'a> {
    keys: &'a Keys,
    map: u32,
    guesses: Vec<Guess<'a>>,
    places: usize,
}

struct Guess<'a> {
    key: &'a [u8],
    number: Option<usize>,
    length: usize,
    /// The bytes before the feature, which ends with the entry.
    header: &'a [u8],
    form: Form,
}

impl<'a> Predictor<'a> {
    pub(super) fn new(keys: &'a Keys, map: u32, records: usize) -> Self {
        Self { keys, map, guesses: Vec::new(), places: if records > 1 { MAX_PLACES } else { 0 } }
    }

    /// The key's number and the feature, if the schema wants `entry`. Places must come in order.
    #[inline(always)]
    pub(super) fn read(
        &mut self,
        place: usize,
        entry: &'a [u8],
    ) -> Parsed<Option<(usize, Encoded<'a>)>> {
        let Some(guess) = self.guesses.get_mut(place) else { return self.learn(place, entry) };
        if guess.length == entry.len() {
            let (header, bytes) = entry.split_at(guess.header.len());
            if same(guess.header, header) {
                return Ok(guess
                    .number
                    .map(|number| (number, Encoded { form: guess.form, bytes })));
            }
        }
        guess.length = VARIES;
        let (key, value) = Encoded::split_entry(entry)?;
        if !same(guess.key, key) {
            (guess.key, guess.number) = (key, self.keys.find(key));
        }
        let Some(number) = guess.number else { return Ok(None) };
        Ok(Some((number, self.narrow(value))))
    }

    #[inline(never)]
    fn learn(&mut self, place: usize, entry: &'a [u8]) -> Parsed<Option<(usize, Encoded<'a>)>> {
        let (key, value) = Encoded::split_entry(entry)?;
        let (number, value) = (self.keys.find(key), self.narrow(value));
        if place < self.places {
            // In an oddly spelt entry the key may lie anywhere.
            let length = if value.form == Form::Entry { VARIES } else { entry.len() };
            let header = &entry[..entry.len() - value.bytes.len()];
            self.guesses.push(Guess { key, number, length, header, form: value.form });
        }
        Ok(number.map(|number| (number, value)))
    }

    #[inline(always)]
    fn narrow(&self, value: Encoded<'a>) -> Encoded<'a> {
        if self.map == FEATURES { value.narrow() } else { value }
    }
}

/// `a == b`, without a call to `memcmp` for short slices.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            8..=16 => ends::<8>(a, b),
            17..=32 => ends::<16>(a, b),
            4..=7 => ends::<4>(a, b),
            2..=3 => ends::<2>(a, b),
            0..=1 => a.first() == b.first(),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::same;

    #[test]
    fn keys_that_differ_in_any_one_byte_differ() {
        for length in 0..40 {
            let key = vec![b'k'; length];
            assert!(same(&key, &key.clone()));
            assert!(!same(&key, &vec![b'k'; length + 1]));
            for place in 0..length {
                let mut other = key.clone();
                other[place] = b'x';
                assert!(!same(&key, &other), "byte {place} of {length}");
            }
        }
    }
}
