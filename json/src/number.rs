use std::fmt;

/// The most zeros that the canonical form spells out before it turns to an exponent.
const MAX_PADDING: i64 = 64;

/// A JSON number as it was written. Two are equal when their exact values are.
#[derive(Clone, Debug)]
pub struct Number(Box<str>);

/// `digits` times ten to the `exponent`, with no zero at either end of `digits`.
#[derive(PartialEq)]
struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

impl Number {
    /// Reads a decimal such as `-12.50` or `1e9`. `None` for anything that JSON does not allow,
    /// and for an exponent beyond 32 bits.
    pub fn parse(text: &str) -> Option<Self> {
        let is_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && text.ends_with(|c: char| c.is_ascii_digit())
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        is_number.then(|| Self::from_token(text)).flatten()
    }

    pub(crate) fn from_token(token: &str) -> Option<Self> {
        if let Some((_, exponent)) = token.split_once(['e', 'E']) {
            exponent.parse::<i32>().ok()?;
        }
        Some(Self(token.into()))
    }

    /// The text as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The value, if it is a whole number that fits.
    pub fn as_u64(&self) -> Option<u64> {
        self.canonical().parse().ok()
    }

    /// One spelling for each value: `42.0` and `4.2e1` both give `42`.
    pub fn canonical(&self) -> String {
        let Decimal { negative, digits, exponent } = self.decimal();
        let sign = if negative { "-" } else { "" };
        let zeros = |count: i64| "0".repeat(usize::try_from(count).unwrap_or(0));
        let whole_digits = digits.len() as i64 + exponent;
        if digits.is_empty() {
            "0".to_owned()
        } else if (0..=MAX_PADDING).contains(&exponent) {
            format!("{sign}{digits}{}", zeros(exponent))
        } else if exponent < 0 && whole_digits > 0 {
            let (whole, fraction) = digits.split_at(whole_digits as usize);
            format!("{sign}{whole}.{fraction}")
        } else if (-MAX_PADDING..=0).contains(&whole_digits) {
            format!("{sign}0.{}{digits}", zeros(-whole_digits))
        } else {
            format!("{sign}{digits}e{exponent}")
        }
    }

    fn decimal(&self) -> Decimal {
        let (mantissa, exponent) = self.0.split_once(['e', 'E']).unwrap_or((&self.0, "0"));
        let unsigned = mantissa.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let padded = format!("{whole}{fraction}");
        let without_tail = padded.trim_end_matches('0');
        let digits = without_tail.trim_start_matches('0').to_owned();
        if digits.is_empty() {
            return Decimal { negative: false, digits, exponent: 0 };
        }
        let shift = (padded.len() - without_tail.len()) as i64 - fraction.len() as i64;
        Decimal {
            negative: mantissa.starts_with('-'),
            digits,
            exponent: exponent.parse().unwrap_or(0) + shift,
        }
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Self {
        Self(value.to_string().into())
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.decimal() == other.decimal()
    }
}

impl Eq for Number {}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn spellings_of_one_value_are_equal() {
        for (text, canonical) in [
            ("42.0", "42"),
            ("4.2E+1", "42"),
            ("-0.0", "0"),
            ("0e99", "0"),
            ("1200e-2", "12"),
            ("-12.50", "-12.5"),
            ("5e-3", "0.005"),
            ("10e399", "1e400"),
            ("1.5e-400", "15e-401"),
        ] {
            assert_eq!(number(text).canonical(), canonical);
            assert_eq!(number(text), number(canonical));
        }
    }

    #[test]
    fn values_that_round_to_one_double_differ() {
        assert_ne!(number("9007199254740992"), number("9007199254740993"));
        assert_ne!(number("0.1"), number("0.10000000000000000001"));
        assert_ne!(number("1e400"), number("1e401"));
    }

    #[test]
    fn only_json_numbers_are_read() {
        for text in ["", "+1", "01", "1.", ".5", "1 ", "1 2", "0x10", "NaN", "1e99999999999"] {
            assert!(Number::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn equality_follows_integer_arithmetic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut draw = || {
            let (digits, exponent) = (rng.i64(-12..12) * 10_i64.pow(rng.u32(0..3)), rng.u32(0..3));
            (number(&format!("{digits}.0e-{exponent}")), digits * 10_i64.pow(2 - exponent))
        };
        for _ in 0..5000 {
            let ((a, hundredths_of_a), (b, hundredths_of_b)) = (draw(), draw());
            assert_eq!(a == b, hundredths_of_a == hundredths_of_b, "{a} and {b}");
            assert_eq!(a == b, a.canonical() == b.canonical(), "{a} and {b}");
        }
    }
}
