//! The numbers that a text writes in digits.
//!
//! `1,240.50` is one number, and so are `1.240,50` and `1'240.50`. Where people mean different things by one
//! spelling, each of them counts: `3,5` is 3.5, or else a list of 3 and 5.

use std::ops::Range;

/// What may stand between the groups of a number's digits.
const APOSTROPHES: [char; 2] = ['\'', '’'];
const SPACES: [char; 4] = [' ', '\u{A0}', '\u{2009}', '\u{202F}'];

/// A number has at most this many runs of digits that spaces set apart.
const MOST_SPACED_GROUPS: usize = 7;

/// Calls `visit` with each number's place, and with the number as JSON would write it but for leading zeros.
pub(crate) fn for_each<E>(
    text: &str,
    mut visit: impl FnMut(Range<usize>, &str) -> Result<(), E>,
) -> Result<(), E> {
    let mut from = 0;
    while let Some(start) = text[from..].find(|it: char| it.is_ascii_digit()).map(|at| from + at) {
        from = start + run_length(&text[start..]);
        let run = &text[start..from];
        let point = mark_before(text, start, &['.']).filter(|_| is_digits(run));
        let sign = mark_before(text, point.unwrap_or(start), &['-', '−']);
        let exponent = &text[from..from + exponent_length(&text[from..])];
        let mut whole = |end: usize, digits: &str, exponent: &str| {
            let minus = if sign.is_some() { "-" } else { "" };
            let first = sign.or(point).unwrap_or(start);
            visit(first..end + exponent.len(), &format!("{minus}{digits}{exponent}"))
        };

        let grouped = grouped(run).filter(|_| !is_digits(run));
        let fraction = with_fraction(run);
        let is_list = grouped.is_none() && (fraction.is_none() || run.contains(','));
        match point {
            Some(_) => whole(from, &format!("0.{run}"), exponent)?,
            None if is_digits(run) => whole(from, run, exponent)?,
            // `1,240` is seldom a fraction, but `1.240` is as often one as not.
            None => (grouped.iter())
                .chain(fraction.iter().filter(|_| grouped.is_none() || !run.contains(',')))
                .try_for_each(|digits| whole(from, digits, exponent))?,
        }
        if let Some((end, digits)) = with_spaces(text, start..from) {
            whole(end, &digits, "")?;
        }
        if is_list && !is_digits(run) {
            items(text, start..from, &mut visit)?;
        }
        from += exponent.len();
    }
    Ok(())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn digits_length(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

/// The length of the digits at the start, with the single marks between them.
fn run_length(text: &str) -> usize {
    let mut end = digits_length(text);
    while let Some(rest) = text[end..].strip_prefix(['.', ',', APOSTROPHES[0], APOSTROPHES[1]])
        && digits_length(rest) > 0
    {
        end = text.len() - rest.len() + digits_length(rest);
    }
    end
}

fn exponent_length(text: &str) -> usize {
    let Some(signed) = text.strip_prefix(['e', 'E']) else { return 0 };
    let rest = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let digits = digits_length(rest);
    let is_exponent = (1..=2).contains(&digits) && !rest[digits..].starts_with(char::is_alphabetic);
    if is_exponent { text.len() - rest.len() + digits } else { 0 }
}

/// Where one of `marks` is, if it comes just before `at` and joins nothing, as a hyphen or a full stop would.
fn mark_before(text: &str, at: usize, marks: &[char]) -> Option<usize> {
    let before = text[..at].strip_suffix(marks)?;
    let joins = |symbol: char| symbol.is_alphanumeric() || ".-)%".contains(symbol);
    (!before.ends_with(joins)).then_some(before.len())
}

/// The run as digits with one point or comma among them.
fn with_fraction(run: &str) -> Option<String> {
    let (whole, fraction) = run.split_once(['.', ','])?;
    (is_digits(whole) && is_digits(fraction)).then(|| format!("{whole}.{fraction}"))
}

/// The run as groups of three digits, or of two in the Indian way, and perhaps a fraction.
fn grouped(run: &str) -> Option<String> {
    let mark = run.chars().find(|symbol| !symbol.is_ascii_digit())?;
    let is_point = |symbol| symbol != mark && matches!(symbol, '.' | ',');
    let (whole, fraction) = run.split_once(is_point).unwrap_or((run, "0"));
    let groups = Vec::from_iter(whole.split(mark));
    let [first, middle @ .., last] = &groups[..] else { return None };
    let has_width = |width| middle.iter().all(|group| group.len() == width);
    let is_grouped = first.len() <= 3
        && !first.starts_with('0')
        && last.len() == 3
        && (has_width(3) || mark == ',' && has_width(2))
        && groups.iter().chain([&fraction]).all(|part| is_digits(part));
    is_grouped.then(|| format!("{}.{fraction}", groups.concat()))
}

/// The end and the digits of the number that begins with this run, if spaces set its thousands apart.
fn with_spaces(text: &str, run: Range<usize>) -> Option<(usize, String)> {
    let (mut end, mut joined) = (run.end, text[run].to_owned());
    for _ in 0..MOST_SPACED_GROUPS {
        let next = text[end..].strip_prefix(SPACES).filter(|rest| digits_length(rest) == 3);
        let Some(rest) = next.filter(|_| !joined.contains(['.', ','])) else { break };
        joined.extend(["_", &rest[..run_length(rest)]]);
        end = text.len() - rest.len() + run_length(rest);
    }
    Some((end, grouped(&joined).filter(|_| joined.contains('_'))?))
}

/// Visits the parts of a run such as `1.5,2.5` or `15.03.2024`.
fn items<E>(
    text: &str,
    run: Range<usize>,
    visit: &mut impl FnMut(Range<usize>, &str) -> Result<(), E>,
) -> Result<(), E> {
    for item in text[run].split([',', APOSTROPHES[0], APOSTROPHES[1]]) {
        let is_one = item.matches('.').count() == 1;
        for number in item.split(|symbol| symbol == '.' && !is_one) {
            let start = number.as_ptr().addr() - text.as_ptr().addr();
            visit(start..start + number.len(), number)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_usual_reading_is_found() {
        for (text, expected) in [
            ("$1,240.50 or 1.240,50 €.", &[1240.5, 1240.5][..]),
            ("1,240, 1'240.5 and 1,24,000", &[1240.0, 1240.5, 124_000.0]),
            ("1.240 but 0.125, 3.75", &[1240.0, 1.24, 0.125, 3.75]),
            ("3,5 and 1,2,3", &[3.5, 3.0, 5.0, 1.0, 2.0, 3.0]),
            ("12\u{A0}500,5", &[12.0, 12500.5, 500.5, 500.0, 5.0]),
            ("-5, −.5, 10-20, 2024-03-15", &[-5.0, -0.5, 10.0, 20.0, 2024.0, 3.0, 15.0]),
            ("15.03.2024, No.7, 02134", &[15.0, 3.0, 2024.0, 7.0, 2134.0]),
            ("6.02e23, 5kg, 3e4f, 5'11\"", &[6.02e23, 5.0, 3.0, 4.0, 5.0, 11.0]),
        ] {
            let mut found = Vec::new();
            let visit = |_, number: &str| number.parse().map(|number: f64| found.push(number));
            super::for_each(text, visit).unwrap();
            assert_eq!(found, expected, "{text}");
        }
    }
}
