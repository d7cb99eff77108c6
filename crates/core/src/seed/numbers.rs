//! Numbers as SQL spells them, and as people and spreadsheets do.

/// A number such as `-12.50` or `1e3`, taken apart.
#[derive(Debug, Clone, Copy)]
pub(super) struct Plain<'t> {
    pub text: &'t str,
    whole: &'t str,
    /// Without its trailing zeros.
    fraction: &'t str,
    exponent: Option<i32>,
}

impl<'t> Plain<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let (whole, rest) = leading_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), leading_digits);
        let exponent = if rest.is_empty() { None } else { Some(rest.strip_prefix(['e', 'E'])?.parse().ok()?) };
        let has_digits = !whole.is_empty() || !fraction.is_empty();
        has_digits.then(|| Self { text, whole, fraction: fraction.trim_end_matches('0'), exponent })
    }

    /// Whether a number would lose part of it: the zeros of a postcode, or the plus of a phone number.
    pub fn is_code(&self) -> bool {
        (self.whole.len() > 1 && self.whole.starts_with('0')) || (self.whole.len() > 6 && self.text.starts_with('+'))
    }

    /// How many digits stand before and after the point once it is written out.
    pub fn places(&self) -> (usize, usize) {
        let exponent = self.exponent.unwrap_or_default() as isize;
        let spare_zeros = match self.exponent {
            Some(_) if self.fraction.is_empty() => self.whole.len() - self.whole.trim_end_matches('0').len(),
            _ => 0,
        };
        let after = self.fraction.len().saturating_add_signed(-exponent).saturating_sub(spare_zeros);
        (self.whole.len().saturating_add_signed(exponent), after)
    }

    /// Writes it out with no exponent, no plus and no zeros that end its fraction. Check [`Plain::places`] first.
    pub fn write_out(&self, out: &mut String) {
        if self.text.starts_with('-') {
            out.push('-');
        }
        let shifted;
        let (whole, fraction) = match self.exponent {
            None => (self.whole, self.fraction),
            Some(exponent) => {
                let zeros = "0".repeat(exponent.unsigned_abs() as usize);
                shifted = format!("{zeros}{}{}{zeros}", self.whole, self.fraction);
                let (whole, fraction) =
                    shifted.split_at((zeros.len() + self.whole.len()).saturating_add_signed(exponent as isize));
                (whole.trim_start_matches('0'), fraction.trim_end_matches('0'))
            }
        };
        out.push_str(if whole.is_empty() { "0" } else { whole });
        if !fraction.is_empty() {
            out.extend([".", fraction]);
        }
    }

    /// Whether the nearest double, printed to as many digits, is the same number.
    pub fn fits_double(&self) -> bool {
        if self.exponent.is_none() && self.whole.len() + self.fraction.len() <= f64::DIGITS as usize {
            return true;
        }
        let digits = format!("{}{}", self.whole, self.fraction);
        let digits = digits.trim_matches('0');
        let double = self.text.parse::<f64>().unwrap_or(f64::NAN).abs();
        let gives_back = |printed: String| printed.replace('.', "").split('e').next() == Some(digits);
        // A double has at most 767 significant digits.
        digits.is_empty()
            || gives_back(format!("{double:e}"))
            || (digits.len() < 768 && gives_back(format!("{double:.*e}", digits.len() - 1)))
    }
}

fn leading_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// The SQL spelling of a float that is no number.
pub(super) fn non_finite(text: &str) -> Option<&'static str> {
    let spellings = [
        ("nan", "NaN"),
        ("inf", "Infinity"),
        ("infinity", "Infinity"),
        ("-inf", "-Infinity"),
        ("-infinity", "-Infinity"),
    ];
    spellings.into_iter().find(|(written, _)| text.eq_ignore_ascii_case(written)).map(|(_, sql)| sql)
}

/// The mark before a fraction. The other of the two may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// The plain spelling of `$1,250.50`, `1 250,50 €`, `(80)` or `80-`.
    pub fn read(self, text: &str) -> Option<String> {
        let (mark, group) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (sign, unsigned) = split_sign(without_currency(text));
        let unsigned = without_currency(unsigned);
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let groups: Vec<&str> = whole.split([group, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
        let is_grouped_well = match groups[..] {
            // India groups by two above the thousands.
            [first, ref middle @ .., last] => {
                (1..=3).contains(&first.len())
                    && !first.starts_with('0')
                    && last.len() == 3
                    && [2, 3].iter().any(|&size| middle.iter().all(|group| group.len() == size))
            }
            _ => true,
        };
        let point = if fraction.is_empty() { "" } else { "." };
        let plain = format!("{sign}{}{point}{fraction}", groups.concat());
        (is_grouped_well && Plain::parse(&plain).is_some()).then_some(plain)
    }
}

fn without_currency(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "$€£¥₹₩₽₺₪฿₫₴₦".contains(c))
}

fn split_sign(text: &str) -> (&'static str, &str) {
    let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
    let negative = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix(['-', '−'])).or_else(in_brackets);
    negative.map_or(("", text), |unsigned| ("-", unsigned))
}
