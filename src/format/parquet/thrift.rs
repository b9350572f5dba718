//! Just enough of Thrift's compact protocol to check sizes before the parquet crate trusts them.

const MOST_DEPTH: usize = 32;

const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// The bytes that are left. Every method returns `None` if they are not what it reads.
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, len: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(len).ok()?)
    }

    pub(super) fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn integer(&mut self) -> Option<i64> {
        self.varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// Reads a struct, and shows `visit` each integer in it, with the field numbers that lead
    /// there. The end of each struct is shown too, without a value.
    pub(super) fn walk(&mut self, visit: &mut dyn FnMut(&[i64], Option<i64>)) -> Option<()> {
        self.value(STRUCT, &mut Vec::new(), 0, visit)
    }

    fn value(
        &mut self,
        kind: u8,
        path: &mut Vec<i64>,
        depth: usize,
        visit: &mut dyn FnMut(&[i64], Option<i64>),
    ) -> Option<()> {
        match kind {
            _ if depth > MOST_DEPTH => return None,
            1..=3 => _ = self.take(1)?,
            4..=6 => visit(path, Some(self.integer()?)),
            7 => _ = self.take(8)?,
            8 => _ = self.varint().and_then(|len| self.take(len))?,
            LIST | 10 => {
                let header = *self.0.split_off_first()?;
                let len = if header >> 4 == 15 { self.varint()? } else { u64::from(header >> 4) };
                // Each item takes a byte or more, so a false length soon fails.
                (0..len).try_for_each(|_| self.value(header & 15, path, depth + 1, visit))?;
            }
            STRUCT => {
                let mut field = 0i64;
                while let header @ 1.. = *self.0.split_off_first()? {
                    field = match header >> 4 {
                        0 => self.integer()?,
                        step => field.checked_add(step.into())?,
                    };
                    // A field's header holds a boolean's value.
                    if !matches!(header & 15, 1 | 2) {
                        path.push(field);
                        self.value(header & 15, path, depth + 1, visit)?;
                        path.pop();
                    }
                }
                visit(path, None);
            }
            _ => return None,
        }
        Some(())
    }
}
