//! Looks in a file's metadata for the faults on which llama.cpp would abort the process.
//!
//! llama.cpp reports most faults in a file as errors, and those are left to it. A value that is
//! missing or has the wrong type is one of them, so it passes here.

use std::collections::HashMap;

use super::gguf::Metadata;

/// The sizes of llama.cpp's fixed tables.
const MAX_LAYERS: u32 = 512;
const MAX_EXPERTS: u32 = 1024;

const ROPE_SCALINGS: [&str; 4] = ["none", "linear", "yarn", "longrope"];

/// GGUF's token type for the bytes that a tokenizer falls back on.
const BYTE_TOKEN: u32 = 6;

/// The error says what is wrong with the file.
type Result = std::result::Result<(), String>;

pub(super) fn check(metadata: &Metadata, with_weights: bool) -> Result {
    check_tokens(metadata)?;
    if let ([architecture], true) = (&metadata.strings("general.architecture")[..], with_weights) {
        let shape = Shape { metadata, architecture: &String::from_utf8_lossy(architecture) };
        shape.check_layers()?;
        shape.check_attention()?;
        shape.check_experts()?;
    }
    Ok(())
}

fn check_tokens(metadata: &Metadata) -> Result {
    let tokens = metadata.strings("tokenizer.ggml.tokens");
    let mut ids = HashMap::with_capacity(tokens.len());
    // llama.cpp gives each empty token a name of its own.
    for (id, &token) in tokens.iter().enumerate().filter(|(_, token)| !token.is_empty()) {
        if let Some(first) = ids.insert(token, id) {
            let text = String::from_utf8_lossy(token);
            return Err(format!("its tokens {first} and {id} are both {text:?}"));
        }
    }
    if metadata.strings("tokenizer.ggml.model") == [b"bert"]
        && metadata.integers("tokenizer.ggml.token_type").contains(&BYTE_TOKEN)
    {
        return Err("its tokenizer is WordPiece, which can't have byte tokens".into());
    }
    Ok(())
}

/// The settings whose keys start with the architecture's name.
struct Shape<'a> {
    metadata: &'a Metadata,
    architecture: &'a str,
}

impl Shape<'_> {
    /// A setting's one value, or its value for each layer.
    fn values(&self, key: &str) -> Vec<u32> {
        self.metadata.integers(&format!("{}.{key}", self.architecture))
    }

    fn largest(&self, key: &str) -> u32 {
        self.values(key).into_iter().max().unwrap_or(0)
    }

    fn check_range(&self, key: &str, low: u32, high: u32) -> Result {
        match self.values(key).into_iter().find(|value| !(low..=high).contains(value)) {
            Some(value) => Err(self.fault(key, value, &format!("be from {low} to {high}"))),
            None => Ok(()),
        }
    }

    fn fault(&self, key: &str, value: impl std::fmt::Debug, rule: &str) -> String {
        format!("its `{}.{key}` is {value:?}, but must {rule}", self.architecture.escape_debug())
    }

    fn check_layers(&self) -> Result {
        self.check_range("block_count", 1, MAX_LAYERS)?;
        self.check_range("nextn_predict_layers", 0, self.largest("block_count"))?;
        // llama.cpp reads these as signed integers.
        for key in ["context_length", "embedding_length", "attention.sliding_window"] {
            self.check_range(key, 0, i32::MAX as u32)?;
        }
        Ok(())
    }

    fn check_attention(&self) -> Result {
        // A layer without attention has no heads of either kind.
        let heads = self.values("attention.head_count");
        let key_heads = self.values("attention.head_count_kv");
        for layer in 0..heads.len().max(key_heads.len()) {
            let in_layer = |values: &[u32]| values.get(layer).or(values.first()).copied();
            if let (Some(heads), Some(key_heads @ 1..)) = (in_layer(&heads), in_layer(&key_heads))
                && heads % key_heads != 0
            {
                let rule = format!("divide the {heads} heads");
                return Err(self.fault("attention.head_count_kv", key_heads, &rule));
            }
        }
        let key = "rope.scaling.type";
        for scaling in self.metadata.strings(&format!("{}.{key}", self.architecture)) {
            let scaling = String::from_utf8_lossy(scaling);
            if !ROPE_SCALINGS.contains(&&*scaling) {
                let rule = format!("be one of {}", ROPE_SCALINGS.join(", "));
                return Err(self.fault(key, scaling, &rule));
            }
        }
        Ok(())
    }

    fn check_experts(&self) -> Result {
        self.check_range("expert_count", 0, MAX_EXPERTS)?;
        let experts = self.largest("expert_count");
        // llama.cpp reads one expert as none for these, whatever else the file says.
        if experts <= 1 && ["hunyuan-dense", "hunyuan_vl"].contains(&self.architecture) {
            return Ok(());
        }
        self.check_range("expert_used_count", 0, experts)?;
        if experts > 0 && self.largest("expert_used_count") == 0 {
            return Err(self.fault("expert_used_count", 0, "be at least 1"));
        }
        self.check_range("expert_group_count", 0, experts.saturating_sub(1))?;
        let groups = self.largest("expert_group_count");
        if groups > 1 {
            if !experts.is_multiple_of(groups) {
                let rule = format!("divide the {experts} experts");
                return Err(self.fault("expert_group_count", groups, &rule));
            }
            let used = self.largest("expert_group_used_count");
            if !(1..groups).contains(&used) {
                let rule = format!("be from 1 to {}", groups - 1);
                return Err(self.fault("expert_group_used_count", used, &rule));
            }
        }
        Ok(())
    }
}
