//! OpenCL's `printf` formats: C's, with vectors.
//!
//! The format comes from a kernel and may be anything. Only conversions that are rebuilt here, with
//! arguments of the right type, reach the C library; what is malformed is printed as it stands.

use zeolite_abi::print::ArgumentTag;

/// Wider fields and longer precisions are cut to this.
const MAX_FIELD: i32 = 4096;

pub struct PrintfArgument<'a> {
    pub tag: ArgumentTag,
    pub lanes: &'a [u64],
}

/// Finds the string at a device address.
pub type Strings<'a> = dyn Fn(u64) -> Option<&'a [u8]> + 'a;

struct Conversion<'a> {
    flags: &'a [u8],
    width: i32,
    /// Negative if there is none.
    precision: i32,
    /// What the length modifier says of an integer.
    integer_bytes: Option<u8>,
    letter: u8,
}

pub fn format<'a>(
    text: &mut Vec<u8>,
    mut format: &[u8],
    mut arguments: impl Iterator<Item = PrintfArgument<'a>>,
    strings: &Strings<'_>,
) {
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&format[..percent]);
        format = &format[percent + 1..];
        if let Some(rest) = format.strip_prefix(b"%") {
            text.push(b'%');
            format = rest;
            continue;
        }
        let mut rest = format;
        let conversion = Conversion::parse(&mut rest, &mut arguments);
        let Some((conversion, argument)) = conversion.and_then(|c| Some((c, arguments.next()?)))
        else {
            text.push(b'%');
            continue;
        };
        for (index, &lane) in argument.lanes.iter().enumerate() {
            if index != 0 {
                text.push(b',');
            }
            conversion.write(text, argument.tag, lane, strings);
        }
        format = rest;
    }
    text.extend_from_slice(format);
}

fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    taken
}

fn take(text: &mut &[u8], byte: u8) -> bool {
    let found = text.first() == Some(&byte);
    *text = &text[usize::from(found)..];
    found
}

impl<'a> Conversion<'a> {
    fn parse<'b>(
        text: &mut &'a [u8],
        arguments: &mut impl Iterator<Item = PrintfArgument<'b>>,
    ) -> Option<Self> {
        let mut number = |text: &mut &[u8]| {
            if take(text, b'*') {
                return Some(
                    (*arguments.next()?.lanes.first()? as i32).clamp(-MAX_FIELD, MAX_FIELD),
                );
            }
            let digits = take_while(text, u8::is_ascii_digit).iter();
            Some(digits.fold(0, |sum, digit| MAX_FIELD.min(sum * 10 + i32::from(digit - b'0'))))
        };
        let flags = take_while(text, |byte| b"-+ #0".contains(byte));
        let width = number(text)?;
        let precision = if take(text, b'.') { number(text)? } else { -1 };
        // The argument knows how many lanes it has.
        if take(text, b'v') {
            take_while(text, u8::is_ascii_digit);
        }
        let integer_bytes = match take_while(text, |byte| b"hljztL".contains(byte)) {
            b"hh" => Some(1),
            b"h" => Some(2),
            b"hl" | b"" => Some(4),
            _ => None,
        };
        let letter =
            *text.split_off_first().filter(|letter| b"diouxXfFeEgGaAcsp".contains(letter))?;
        Some(Self { flags, width, precision, integer_bytes, letter })
    }

    fn write(&self, text: &mut Vec<u8>, tag: ArgumentTag, bits: u64, strings: &Strings<'_>) {
        let bytes = tag.lane_bytes.clamp(1, 8);
        // Some front ends widen small vector elements, and others leave small scalars narrow.
        let unused = 64 - 8 * u32::from(self.integer_bytes.map_or(bytes, |most| most.min(bytes)));
        match self.letter {
            b'd' | b'i' => self.number(text, Number::Integer((bits << unused) as i64 >> unused)),
            b'o' | b'u' | b'x' | b'X' => {
                self.number(text, Number::Integer((bits << unused >> unused) as i64))
            }
            b'c' => self.padded(text, &[bits as u8]),
            b'p' => self.padded(text, format!("{bits:#x}").as_bytes()),
            b's' => {
                let string = strings(bits).unwrap_or(b"(null)");
                let most = usize::try_from(self.precision).unwrap_or(usize::MAX);
                self.padded(text, &string[..string.len().min(most)]);
            }
            _ => {
                let value = match bytes {
                    2 => half::f16::from_bits(bits as u16).to_f64(),
                    4 => f32::from_bits(bits as u32).into(),
                    _ => f64::from_bits(bits),
                };
                self.number(text, Number::Float(value));
            }
        }
    }

    fn padded(&self, text: &mut Vec<u8>, string: &[u8]) {
        let padding = (self.width.unsigned_abs() as usize).saturating_sub(string.len());
        let before = if self.width < 0 || self.flags.contains(&b'-') { 0 } else { padding };
        text.resize(text.len() + before, b' ');
        text.extend_from_slice(string);
        text.resize(text.len() + padding - before, b' ');
    }

    fn number(&self, text: &mut Vec<u8>, number: Number) {
        let length: &[u8] = if let Number::Integer(_) = number { b"ll" } else { b"" };
        let format = [b"%", self.flags, b"*.*", length, &[self.letter, 0]].concat();
        // The largest double has 309 digits before its point.
        let room = (self.width.abs() + self.precision.max(0)) as usize + 400;
        let start = text.len();
        text.resize(start + room, 0);
        let (to, format) = (text[start..].as_mut_ptr().cast(), format.as_ptr().cast());
        // SAFETY: the format takes two ints and one number of this type, and `to` has `room` bytes.
        let written = unsafe {
            match number {
                Number::Integer(n) => {
                    libc::snprintf(to, room, format, self.width, self.precision, n)
                }
                Number::Float(x) => libc::snprintf(to, room, format, self.width, self.precision, x),
            }
        };
        text.truncate(start + (written.max(0) as usize).min(room - 1));
    }
}

#[derive(Clone, Copy)]
enum Number {
    Integer(i64),
    Float(f64),
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formatted(text: &str, arguments: &[(u8, &[u64])]) -> String {
        let arguments = arguments.iter().map(|&(lane_bytes, lanes)| PrintfArgument {
            tag: ArgumentTag { lanes: lanes.len() as u8, lane_bytes, float: false },
            lanes,
        });
        let mut output = Vec::new();
        format(&mut output, text.as_bytes(), arguments, &|at| (at == 1).then_some(b"zeolite"));
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn integers_follow_their_length() {
        let minus_two = u64::from(-2i32 as u32);
        assert_eq!(formatted("%d %+05d", &[(4, &[minus_two]), (4, &[7])]), "-2 +0007");
        assert_eq!(
            formatted("%hhx %lu", &[(4, &[minus_two]), (8, &[u64::MAX])]),
            "fe 18446744073709551615"
        );
        assert_eq!(
            formatted("%#v4hhx|%v2hd", &[(1, &[1, 2, 3, 255]), (2, &[0xffff, 3])]),
            "0x1,0x2,0x3,0xff|-1,3"
        );
    }

    #[test]
    fn floats_of_every_width() {
        let floats = [1.5f32, f32::NEG_INFINITY].map(|x| x.to_bits().into());
        let arguments = [(4, &floats[..]), (8, &[0.25f64.to_bits()]), (2, &[0x3c00])];
        assert_eq!(formatted("%2.2v2hlf %a %G", &arguments), "1.50,-inf 0x1p-2 1");
    }

    #[test]
    fn strings_are_cut_and_padded() {
        let arguments = [(8, &[1][..]), (4, &[65]), (4, &[3]), (8, &[1]), (8, &[2])];
        assert_eq!(formatted("%5.3s|%-2c|%.*s|%s|%%", &arguments), "  zeo|A |zeo|(null)|%");
    }

    #[test]
    fn malformed_formats_stay_text() {
        assert_eq!(formatted("%n %1$d %d %d %", &[(4, &[5])]), "%n %1$d 5 %d %");
        assert_eq!(formatted("%99999999999d", &[(4, &[5])]).len(), MAX_FIELD as usize);
    }
}
