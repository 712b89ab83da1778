use std::time::Duration;

/// Reads a span such as `250ms`, `1.5s`, `2 hours` or `1h 30m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let mut total = Duration::ZERO;
    let mut rest = text.trim();
    loop {
        let (amount, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let tail = tail.trim_start();
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let milliseconds_each = match unit.to_ascii_lowercase().as_str() {
            "ms" | "millisecond" | "milliseconds" => 1.0,
            "s" | "sec" | "secs" | "second" | "seconds" => 1e3,
            "m" | "min" | "mins" | "minute" | "minutes" => 60e3,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600e3,
            "d" | "day" | "days" => 86_400e3,
            _ => return None,
        };
        let milliseconds = (amount.parse::<f64>().ok()? * milliseconds_each).round();
        total += Duration::from_millis(milliseconds as u64);
        // A century is past any real use, and keeps sums with instants far from overflow.
        if total > Duration::from_secs(100 * 366 * 86_400) {
            return None;
        }
        rest = tail.trim_start();
        if rest.is_empty() {
            return Some(total);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit() {
        for (text, milliseconds) in
            [("250ms", 250), ("1.5s", 1500), ("1h 30m", 5_400_000), ("2 Days", 172_800_000)]
        {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(milliseconds)));
        }
        for text in ["", "5", "s", "-1s", "1s 5", "1 fortnight", "99999999999999999999999d"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
