//! How the time to compile a list of tools, and to get its first mask, grows with the list.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokenmask::{Grammar, Matcher, ToolChoice, ToolFormat, Tools, Vocabulary};

/// The first tool has `widest` optional parameters, and each other one has five.
fn list(tools: usize, widest: usize) -> tokenmask::Result<Tools> {
    let tool = |index| {
        let kinds =
            [json!({"type": "string"}), json!({"type": "integer"}), json!({"enum": ["a", index]})];
        let parameters = 0..if index == 0 { widest } else { 5 };
        let properties: Value =
            parameters.map(|at| (format!("field_{index}_{at}"), kinds[at % 3].clone())).collect();
        json!({"name": format!("tool_{index}"), "parameters": {"type": "object", "properties": properties}})
    };
    Ok(Tools::from_json(&(0..tools).map(tool).collect())?.choice(ToolChoice::Required))
}

fn best_time(tools: &Tools, format: &ToolFormat) -> tokenmask::Result<Duration> {
    let mut best = Duration::MAX;
    for _ in 0..7 {
        let (vocabulary, start) = (Vocabulary::bytes().with_cache_limit(64 << 20), Instant::now());
        Matcher::new(&vocabulary, &Grammar::tools(tools, format, &vocabulary)?)?.compute_mask()?;
        best = best.min(start.elapsed());
    }
    Ok(best)
}

fn main() -> tokenmask::Result<()> {
    println!("format    tools  parameters        ms  µs/parameter");
    let mut ratios = json!({});
    for name in ["hermes", "qwen3.5"] {
        let format = ToolFormat::named(name).expect("a built-in format");
        let mut costs = Vec::new();
        for (tools, widest) in [(21, 109), (50, 5), (500, 5), (5000, 5)] {
            let parameters = widest + (tools - 1) * 5;
            let ms = best_time(&list(tools, widest)?, &format)?.as_secs_f64() * 1e3;
            let cost = ms * 1e3 / parameters as f64;
            println!("{name:8}{tools:7}{parameters:12}{ms:10.1}{cost:14.1}");
            costs.push(cost);
        }
        // 1 is linear: 500 tools cost as much for each parameter as 50 do.
        ratios[name] = json!(costs[1] / costs[2]);
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{ratios}");
    }
    Ok(())
}
