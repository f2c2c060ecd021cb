//! Reads the pieces that patterns and templates have in common.

use super::Dialect;

/// What is left of a pattern or a template.
#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a str);

impl<'a> Reader<'a> {
    /// Takes one character.
    pub fn next(&mut self) -> Option<char> {
        let mut rest = self.0.chars();
        let next = rest.next();
        self.0 = rest.as_str();
        next
    }

    /// Takes `prefix` if it comes next.
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// Takes everything up to `end`, and drops `end`.
    pub fn until(&mut self, end: char) -> Result<&'a str, String> {
        let taken = self.before(end)?;
        self.next();
        Ok(taken)
    }

    /// Takes everything up to `end`, and leaves `end`.
    pub fn before(&mut self, end: char) -> Result<&'a str, String> {
        let at = self.0.find(end).ok_or_else(|| format!("a `{end}` is missing"))?;
        let (taken, rest) = self.0.split_at(at);
        self.0 = rest;
        Ok(taken)
    }

    /// Takes up to `most` digits, and gives their value and their number.
    fn digits(&mut self, radix: u32, most: usize) -> (u32, usize) {
        let digits = self.0.chars().take(most).map_while(|digit| digit.to_digit(radix));
        let (value, len) =
            digits.fold((0, 0), |(value, len), digit| (value * radix + digit, len + 1));
        self.0 = &self.0[len..];
        (value, len)
    }

    /// After a backslash: takes the number of a group, unless the digits are an octal escape.
    pub fn group_number(&mut self) -> Option<usize> {
        let is_octal = { *self }.digits(8, 3).1 == 3;
        (self.0.starts_with(|c| matches!(c, '1'..='9')) && !is_octal)
            .then(|| self.digits(10, 2).0 as usize)
    }

    /// After a backslash: takes an escape that stands for a code point, such as `n` or `x41`.
    /// Gives `None`, and takes nothing, before a character that is no ASCII letter or digit.
    pub fn code_point(&mut self, dialect: Dialect) -> Result<Option<u32>, String> {
        let letter = match self.0.chars().next() {
            None => return Err("it ends in a lone backslash".to_owned()),
            Some('0'..='7') => {
                return match self.digits(8, 3).0 {
                    0o400.. if dialect == Dialect::Re => {
                        Err(r"an octal escape is over `\377`".into())
                    }
                    code => Ok(Some(code)),
                };
            }
            Some(other) if !other.is_ascii_alphanumeric() => return Ok(None),
            Some(letter) => letter,
        };
        self.next();
        let mut hexadecimal = |len| match self.digits(16, len) {
            (code @ ..=0x10_ffff, found) if found == len => Ok(code),
            _ => Err(format!("`\\{letter}` needs a code point of {len} hexadecimal digits")),
        };
        Ok(Some(match letter {
            'a' => 0x07,
            'b' => 0x08,
            't' => 0x09,
            'n' => 0x0a,
            'v' => 0x0b,
            'f' => 0x0c,
            'r' => 0x0d,
            'x' => hexadecimal(2)?,
            'u' => hexadecimal(4)?,
            'U' => hexadecimal(8)?,
            'N' => return Err(r"`\N{...}` is not supported. Write the character itself.".into()),
            'L' | 'X' => return Err(format!("`\\{letter}` is not supported")),
            _ => return Err(format!("`\\{letter}` is not a known escape")),
        }))
    }
}
