//! Just enough of Thrift's compact protocol to check and prune what the parquet crate will trust.

const MOST_DEPTH: usize = 32;

pub(super) const I32: u8 = 5;
pub(super) const I64: u8 = 6;
pub(super) const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// How much of a field stays when its struct is pruned.
pub(super) enum Keep {
    Nothing,
    /// Some fields of this struct, or of each in this list.
    Part,
    All,
}

/// Decides by the numbers that lead to a field, and by its type. It keeps no number above 63.
type Rule<'a> = &'a dyn Fn(&[i64], u8) -> Keep;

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

    /// Reads a struct, and writes it again with the fields that `rule` keeps.
    pub(super) fn prune(&mut self, rule: Rule<'_>) -> Option<Vec<u8>> {
        let mut kept = Vec::new();
        self.prune_into(&mut Vec::new(), rule, &mut kept).map(|()| kept)
    }

    fn prune_into(&mut self, path: &mut Vec<i64>, rule: Rule<'_>, out: &mut Vec<u8>) -> Option<()> {
        let mut field = 0;
        while let kind @ 1.. = self.next_field(&mut field)? {
            path.push(field);
            let (keep, start) = (rule(path, kind), self.0);
            if !matches!(keep, Keep::Nothing) {
                out.extend([kind, field as u8 * 2]);
            }
            match (keep, kind) {
                (Keep::Part, STRUCT) => self.prune_into(path, rule, out)?,
                (Keep::Part, _) => {
                    let (len, kind) = self.list_header()?;
                    out.extend(&start[..start.len() - self.0.len()]);
                    let mut item = || (kind == STRUCT).then(|| self.prune_into(path, rule, out))?;
                    (0..len).try_for_each(|_| item())?;
                }
                (_, 1 | 2) => {}
                (keep, _) => {
                    self.value(kind, path, 0, &mut |_, _| {})?;
                    if matches!(keep, Keep::All) {
                        out.extend(&start[..start.len() - self.0.len()]);
                    }
                }
            }
            path.pop();
        }
        out.push(0);
        Some(())
    }

    /// Moves `field` to the next one's number, and gives its type, or 0 at the end of the struct.
    fn next_field(&mut self, field: &mut i64) -> Option<u8> {
        let header = *self.0.split_off_first()?;
        *field = match header >> 4 {
            _ if header == 0 => return Some(0),
            0 => self.integer()?,
            step => field.checked_add(step.into())?,
        };
        Some(header & 15).filter(|&kind| kind != 0)
    }

    /// The number of items, and their type.
    fn list_header(&mut self) -> Option<(u64, u8)> {
        let header = *self.0.split_off_first()?;
        let len = if header >> 4 == 15 { self.varint()? } else { u64::from(header >> 4) };
        Some((len, header & 15))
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
            BINARY => _ = self.varint().and_then(|len| self.take(len))?,
            LIST | 10 => {
                let (len, kind) = self.list_header()?;
                // Each item takes a byte or more, so a false length soon fails.
                (0..len).try_for_each(|_| self.value(kind, path, depth + 1, visit))?;
            }
            // A map, and then a UUID: only vendors' fields have these.
            11 => {
                let len = self.varint()?;
                let kinds = if len == 0 { 0 } else { *self.0.split_off_first()? };
                for kind in (0..len).flat_map(|_| [kinds >> 4, kinds & 15]) {
                    self.value(kind, path, depth + 1, visit)?;
                }
            }
            13 => _ = self.take(16)?,
            STRUCT => {
                let mut field = 0;
                while let kind @ 1.. = self.next_field(&mut field)? {
                    // A field's header holds a boolean's value.
                    if !matches!(kind, 1 | 2) {
                        path.push(field);
                        self.value(kind, path, depth + 1, visit)?;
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
