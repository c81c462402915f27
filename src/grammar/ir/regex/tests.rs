use super::*;
use crate::limits::{Limit, Limits};

fn fuel() -> Fuel {
    Limits::default().fuel(Limit::CompileWork)
}

/// An expression as it was written, matched by trying every split.
enum Naive {
    Set(&'static str),
    Concat(Box<[Naive; 2]>),
    Alt(Box<[Naive; 2]>),
    And(Box<[Naive; 2]>),
    Minus(Box<[Naive; 2]>),
    Repeat(Box<Naive>, u32, Option<u32>),
}

impl Naive {
    fn random(rng: &mut fastrand::Rng, depth: u32) -> Self {
        let pair =
            |rng: &mut fastrand::Rng| Box::new([(); 2].map(|()| Self::random(rng, depth - 1)));
        match if depth == 0 { 0 } else { rng.u32(0..9) } {
            0 => Self::Set(["a", "b", "ab"][rng.usize(0..3)]),
            1 | 2 => Self::Concat(pair(rng)),
            3 => Self::Alt(pair(rng)),
            4 => Self::And(pair(rng)),
            5 => Self::Minus(pair(rng)),
            _ => {
                let min = rng.u32(0..3);
                let max = rng.bool().then(|| min + rng.u32(0..3));
                Self::Repeat(Box::new(Self::random(rng, depth - 1)), min, max)
            }
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Set(set) => text.len() == 1 && set.contains(text),
            Self::Concat(p) => {
                (0..=text.len()).any(|at| p[0].matches(&text[..at]) && p[1].matches(&text[at..]))
            }
            Self::Alt(p) => p[0].matches(text) || p[1].matches(text),
            Self::And(p) => p[0].matches(text) && p[1].matches(text),
            Self::Minus(p) => p[0].matches(text) && !p[1].matches(text),
            Self::Repeat(item, min, max) => item.repeats(text, *min, *max),
        }
    }

    fn repeats(&self, text: &str, min: u32, max: Option<u32>) -> bool {
        if text.is_empty() {
            return min == 0 || self.matches("");
        }
        let min = if self.matches("") { 0 } else { min.saturating_sub(1) };
        let split =
            |at| self.matches(&text[..at]) && self.repeats(&text[at..], min, max.map(|m| m - 1));
        max != Some(0) && (1..=text.len()).any(split)
    }

    fn build(&self, regexes: &mut Regexes) -> Rx {
        let (p, join): (_, fn(&mut Regexes, Rx, Rx) -> Rx) = match self {
            Self::Set(set) => return regexes.set(CharSet::of(set)),
            Self::Repeat(item, min, max) => {
                let item = item.build(regexes);
                return regexes.repeat(item, *min, *max);
            }
            Self::Concat(p) => (p, Regexes::concat),
            Self::Minus(p) => (p, Regexes::minus),
            Self::Alt(p) => (p, |regexes, a, b| regexes.alt(&[a, b])),
            Self::And(p) => (p, |regexes, a, b| regexes.and(&[a, b])),
        };
        let (a, b) = (p[0].build(regexes), p[1].build(regexes));
        join(regexes, a, b)
    }
}

#[test]
fn agrees_with_trying_every_split() {
    let spell =
        |len: u32, bits: u32| (0..len).map(|i| ['a', 'b'][(bits >> i & 1) as usize]).collect();
    let texts: Vec<String> =
        (0..6).flat_map(|len| (0..1 << len).map(move |bits| spell(len, bits))).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let naive = Naive::random(&mut rng, 4);
        let mut regexes = Regexes::new();
        let rx = naive.build(&mut regexes);
        let shortest = regexes.shortest(rx, &mut fuel()).unwrap();
        for text in &texts {
            assert_eq!(regexes.matches(rx, text, &mut fuel()).unwrap(), naive.matches(text));
            assert!(shortest.is_some() || !naive.matches(text));
        }
        assert!(shortest.is_none_or(|text| naive.matches(&text)));
    }
}

#[test]
fn multiples_agree_with_arithmetic() {
    let mut regexes = Regexes::new();
    for (divisor, scale) in [(7, 0), (25, 2), (15, 1), (8, 2), (300, 0)] {
        let rx = regexes.multiple_of(divisor, scale);
        for thousandths in (0..700_000).step_by(125).chain(0..1000) {
            let text = format!("{}.{:03}", thousandths / 1000, thousandths % 1000);
            let expected = thousandths % (divisor * 10_u32.pow(3 - u32::from(scale))) == 0;
            assert_eq!(
                regexes.matches(rx, &text, &mut fuel()).unwrap(),
                expected,
                "{text} by {divisor}e-{scale}"
            );
        }
    }
}

#[test]
fn finds_a_multiple_of_a_large_divisor() {
    let mut regexes = Regexes::new();
    let parts =
        [regexes.parse("5[0-9]*", &mut fuel()).unwrap(), regexes.multiple_of(1_234_567_891, 0)];
    let rx = regexes.and(&parts);
    let value: u128 = regexes.shortest(rx, &mut fuel()).unwrap().unwrap().parse().unwrap();
    assert_eq!(value % 1_234_567_891, 0);
}
