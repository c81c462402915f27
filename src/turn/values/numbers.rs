//! The number that a model writes with no mask, and how JSON spells it.

/// Whether a character can be in a number as people write one.
pub(super) fn is_in_number(symbol: char) -> bool {
    symbol.is_ascii_digit() || "+-.,eE".contains(symbol)
}

/// The same number without commas between its thousands, leading zeros, or a fraction of zeros. `None`
/// if it is unclear which number is meant, as with `1,5`.
pub(super) fn plain(written: &str) -> Option<String> {
    let unsigned = written.trim_start_matches('-');
    let sign = &written[..written.len() - unsigned.len()];
    let (whole, rest) = unsigned.split_at(unsigned.find(['.', 'e', 'E']).unwrap_or(unsigned.len()));
    let mut groups = whole.split(',');
    let leads = groups.next().is_some_and(|first| first.len() <= 3 && !first.starts_with('0'));
    if whole.contains(',') && !(leads && groups.all(|group| group.len() == 3)) {
        return None;
    }
    let digits = whole.replace(',', "");
    let digits = Some(digits.trim_start_matches('0')).filter(|it| !it.is_empty()).unwrap_or("0");
    // In many countries, `1.000` is a thousand.
    let rest = if [".0", ".00"].contains(&rest) { "" } else { rest };
    Some(format!("{sign}{digits}{rest}")).filter(|plain| plain.parse::<f64>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn only_clear_numbers_are_respelled() {
        for (written, expected) in [
            ("02134", Some("2134")),
            ("-1,240,000.50", Some("-1240000.50")),
            ("31.00", Some("31")),
            ("00.5", Some("0.5")),
            ("1.000", Some("1.000")),
            ("1,5", None),
            ("0,125", None),
            ("1234,567", None),
            ("2024-03-15", None),
        ] {
            assert_eq!(plain(written).as_deref(), expected, "{written}");
        }
    }
}
