//! A model that wants to write given texts, so that each test knows the right answer exactly.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use tokenmask::chat::Tokenizer;
use tokenmask::turn::{Event, Generation, Request, Turn};
use tokenmask::{Sampling, TokenId, Vocabulary};

const WORDS: &[&str] = &[
    " Paris", "Paris", " Rome", "{\"", "\":", "\": \"", "\"}", "\", \"", "city", "name", "the",
    ": ",
];
const MARKERS: &[&str] = &["<|user|>", "<|model|>", "<think>", "</think>", "<|end|>"];
const TEMPLATE: &str = "{% for m in messages %}<|{{ 'model' if m.role == 'assistant' else 'user' }}|>\n\
    {{ m.content }}<|end|>{% endfor %}{% if add_generation_prompt %}<|model|>\n{% endif %}";

pub const CONTEXT_SIZE: usize = 2048;

/// Each byte, then the words and the markers.
fn pieces() -> Vec<Vec<u8>> {
    let longer = WORDS.iter().chain(MARKERS).map(|word| word.as_bytes().to_vec());
    (0..=u8::MAX).map(|byte| vec![byte]).chain(longer).collect()
}

/// Takes the longest token each time.
pub fn encode(text: &str) -> Vec<TokenId> {
    let (pieces, mut rest, mut tokens) = (pieces(), text.as_bytes(), Vec::new());
    let longest = |rest: &[u8]| {
        (0..).zip(&pieces).filter(|(_, it)| rest.starts_with(it)).max_by_key(|(_, it)| it.len())
    };
    while let Some((token, piece)) = longest(rest) {
        tokens.push(token);
        rest = &rest[piece.len()..];
    }
    tokens
}

pub fn tokenizer() -> &'static Tokenizer {
    static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(|| {
        let builder = Vocabulary::builder(pieces()).special_tokens(encode(&MARKERS.concat()));
        let vocabulary = builder.end_tokens(encode("<|end|>")).build().unwrap();
        Tokenizer::new(&vocabulary, |text| Ok(encode(text))).chat_template(TEMPLATE, None)
    });
    &TOKENIZER
}

pub fn start(request: Request) -> Turn {
    Turn::new(request, tokenizer(), CONTEXT_SIZE).unwrap()
}

pub fn greedy(request: Request) -> Request {
    request.sampling(Sampling::greedy())
}

/// Its logits are noise that depends on every token so far. While the text follows a script, the tokens
/// that go on with the script stand far above that, the longest first.
pub struct Model {
    /// Each with its share of the probability.
    scripts: Vec<(Vec<u8>, f32)>,
    /// How often it has been asked for logits.
    pub decodes: usize,
}

impl Model {
    /// One that wants to write `answer` and the end token after the request's prompt.
    pub fn answering(request: &Request, answer: &str) -> Self {
        Self::weighing(request, &[(answer, 1.0)])
    }

    /// One that gives each of some answers a probability.
    pub fn weighing(request: &Request, answers: &[(&str, f32)]) -> Self {
        let prompt = tokenizer().decode(&request.tokenize(tokenizer()).unwrap());
        let script =
            |&(answer, share): &(&str, f32)| (format!("{prompt}{answer}<|end|>").into(), share);
        Self { scripts: answers.iter().map(script).collect(), decodes: 0 }
    }

    pub fn noise() -> Self {
        Self { scripts: Vec::new(), decodes: 0 }
    }

    pub fn logits(&self, tokens: &[TokenId]) -> Vec<f32> {
        let (pieces, mut hasher) = (pieces(), DefaultHasher::new());
        tokens.hash(&mut hasher);
        let mut random = fastrand::Rng::with_seed(hasher.finish());
        let text = Vec::from_iter(tokens.iter().flat_map(|&token| pieces[token as usize].clone()));
        let mut shares = vec![0.0; pieces.len()];
        for (script, share) in &self.scripts {
            let rest = script.strip_prefix(&text[..]).unwrap_or_default();
            let mut next =
                Vec::from_iter((0..pieces.len()).filter(|&it| rest.starts_with(&pieces[it])));
            next.sort_by_key(|&token| Reverse(pieces[token].len()));
            (0..).zip(next).for_each(|(rank, token)| shares[token] += share * 1e-4_f32.powi(rank));
        }
        let logit = |&share: &f32| if share > 0.0 { 60.0 + share.ln() } else { 4.0 * random.f32() };
        shares.iter().map(logit).collect()
    }

    pub fn step(&mut self, turn: &mut Turn) {
        let tokens = turn.tokens();
        let ends = tokens.len() + 1 - turn.wanted()..=tokens.len();
        let rows = Vec::from_iter(ends.map(|end| self.logits(&tokens[..end])));
        self.decodes += 1;
        let fed = turn.feed(&rows);
        fed.unwrap_or_else(|error| panic!("{error}: {:?}", tokenizer().decode(turn.tokens())));
    }

    pub fn finish(&mut self, turn: &mut Turn) -> Generation {
        while !turn.is_finished() {
            self.step(turn);
        }
        turn.generation().unwrap()
    }
}

/// Runs a request on a model that wants to write `answer`, and checks that the events add up to the result.
pub fn run(request: Request, answer: &str) -> Generation {
    let mut turn = start(greedy(request.clone()));
    let generation = Model::answering(&request, answer).finish(&mut turn);
    let (mut text, mut reasoning) = (String::new(), String::new());
    for event in turn.events() {
        match event {
            Event::Text(piece) => text += &piece,
            Event::Reasoning(piece) => reasoning += &piece,
            _ => {}
        }
    }
    assert_eq!(
        (&text, reasoning),
        (&generation.text, generation.reasoning.clone().unwrap_or_default())
    );
    generation
}

/// All of a result, for comparing.
pub fn summary(generation: &Generation) -> serde_json::Value {
    serde_json::to_value(generation).unwrap()
}
