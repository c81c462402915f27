//! The engines that exports are written for, as their makers ship them.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use llguidance::api::TopLevelGrammar;
use llguidance::{Matcher, ParserFactory};
use toktrie::ApproximateTokEnv;

/// Plain llguidance on single bytes, with its default limits.
pub struct Llguidance(Matcher);

impl Llguidance {
    pub fn new(lark: &str) -> Result<Self, String> {
        let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env()).unwrap();
        let parser = factory.quiet().create_parser(TopLevelGrammar::from_lark(lark.to_owned()));
        Ok(Self(Matcher::new(Ok(parser.map_err(|error| error.to_string())?))))
    }

    pub fn accepts(&self, text: &str) -> bool {
        let mut matcher = self.0.deep_clone();
        let tokens: Vec<_> = text.bytes().map(u32::from).collect();
        matcher.try_consume_tokens(&tokens).unwrap() == tokens.len()
            && matcher.is_accepting().unwrap()
    }
}

/// XGrammar's verdicts on some texts, or its reason for refusing the grammar.
pub fn xgrammar(gbnf: &str, texts: &[String]) -> Result<Vec<bool>, String> {
    // Starting Python takes longer than most questions. It ends when its input is closed.
    static JUDGE: LazyLock<Mutex<Child>> = LazyLock::new(|| {
        let mut command = Command::new(crate::support::judges_path());
        command.args(["-u", concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/oracles/judge.py")]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap().into()
    });
    let request = serde_json::json!({"kind": "gbnf", "grammar": gbnf, "texts": texts});
    let (mut judge, mut answer) = (JUDGE.lock().unwrap(), String::new());
    judge.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
    BufReader::new(judge.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
    serde_json::from_str(&answer).map_err(|_| answer)
}

#[cfg(feature = "llama")]
pub use llama::LlamaCpp;

#[cfg(feature = "llama")]
mod llama {
    use std::sync::LazyLock;

    use llama_cpp_2::llama_backend::LlamaBackend;
    use llama_cpp_2::model::LlamaModel;
    use llama_cpp_2::model::params::LlamaModelParams;
    use llama_cpp_2::sampling::LlamaSampler;
    use llama_cpp_2::token::LlamaToken;
    use llama_cpp_2::token::data::LlamaTokenData;
    use llama_cpp_2::token::data_array::LlamaTokenDataArray;

    /// Llama 2's vocabulary has its end token here, and then a token for each byte.
    const END: i32 = 2;

    static MODEL: LazyLock<(LlamaModel, LlamaBackend)> = LazyLock::new(|| {
        let mut backend = LlamaBackend::init().unwrap();
        backend.void_logs();
        let params = LlamaModelParams::default().with_vocab_only(true);
        let path = crate::support::vocabulary_path("llama-spm");
        (LlamaModel::load_from_file(&backend, path, &params).unwrap(), backend)
    });

    /// llama.cpp's own grammar sampler.
    pub struct LlamaCpp(LlamaSampler);

    impl LlamaCpp {
        pub fn new(gbnf: &str) -> Result<Self, String> {
            LlamaSampler::grammar(&MODEL.0, gbnf, "root")
                .map(Self)
                .map_err(|error| error.to_string())
        }

        /// It aborts on a token that it refuses, so each is tried first.
        pub fn accepts(&mut self, text: &str) -> bool {
            self.0.reset();
            let bytes = text.bytes().map(|byte| END + 1 + i32::from(byte));
            bytes.chain([END]).map(LlamaToken).all(|token| {
                let mut candidates =
                    LlamaTokenDataArray::new(vec![LlamaTokenData::new(token, 0.0, 0.0)], false);
                self.0.apply(&mut candidates);
                let is_allowed = candidates.data[0].logit().is_finite();
                if is_allowed && token.0 != END {
                    self.0.accept(token);
                }
                is_allowed
            })
        }
    }
}
