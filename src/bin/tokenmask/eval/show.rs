//! The report as tables for people.

use tokenmask::Json;

use super::compare::{Change, ChangedCase, Comparison};
use super::statistics::Estimate;
use super::summary::{Example, Scores, Summary, Totals};

/// How many of a task's fields and of the failed requests are shown. `--json` has all.
const MAX_ROWS: usize = 12;

/// The most characters of a text, and of a name in a table.
const MAX_TEXT: usize = 160;
const MAX_NAME: usize = 48;

/// The row for all tasks, whose F1 is not over their summed pairs.
const ALL_BY_MEAN: &str = "all (mean F1)";

const SCORES: [&str; 4] = ["precision", "recall", "F1 (95%)", "exact (95%)"];

pub fn report(summary: &Summary) -> String {
    let mut parts = vec![scores(summary), endings(summary)];
    for (name, task) in summary.tasks.iter().filter(|(_, task)| task.fields.len() > 1) {
        let rows = task.fields.iter().take(MAX_ROWS).map(|(field, scores)| {
            row(
                field,
                [(scores.right + scores.missing).to_string()].into_iter().chain(cells(scores)),
            )
        });
        let head = row(&format!("fields of {name}"), ["expected"].into_iter().chain(SCORES));
        parts.push(table(head, rows) + &rest(task.fields.len()));
    }
    for (name, task) in &summary.tasks {
        parts.extend(list(&format!("Worst mistakes in {name}"), task.mistakes.iter().map(mistake)));
    }
    let failures = list("Failed requests", summary.failures.iter().take(MAX_ROWS).map(mistake));
    parts.extend(failures.map(|list| list + &rest(summary.failures.len())));
    parts.extend(summary.comparison.iter().flat_map(comparison));
    parts.join("\n\n")
}

fn scores(summary: &Summary) -> String {
    let has_confidence = summary.totals.calibration_error.is_some();
    let of_confidence = |totals: &Totals| {
        let figures =
            [totals.auroc, totals.calibration_error].into_iter().filter(|_| has_confidence);
        figures.map(|figure| figure.map_or("-".into(), |it| format!("{it:.3}")))
    };
    let rows = summary.tasks.iter().map(|(name, task)| {
        let cases = [task.totals.cases.to_string()].into_iter();
        row(name, cases.chain(cells(&task.scores)).chain(of_confidence(&task.totals)))
    });
    let mut all = row(
        ALL_BY_MEAN,
        [&summary.totals.cases.to_string(), "", "", &interval(summary.mean_f1), ""],
    );
    all.extend(of_confidence(&summary.totals));
    let head = ["cases"]
        .into_iter()
        .chain(SCORES)
        .chain(["AUROC", "ECE"].into_iter().filter(|_| has_confidence));
    table(row("task", head), rows.chain([all]))
}

fn cells(scores: &Scores) -> [String; 4] {
    let [precision, recall] =
        [scores.precision, scores.recall].map(|it| it.map_or("-".into(), percent));
    [precision, recall, interval(scores.f1), interval(scores.accuracy)]
}

fn endings(summary: &Summary) -> String {
    let tasks = summary.tasks.iter().map(|(&name, task)| (name, &task.totals));
    let rows = tasks.chain([("all", &summary.totals)]).map(|(name, totals)| {
        let mean = |sum: f64| sum / (totals.cases - totals.failed).max(1) as f64;
        let cells = [
            format!("{} ({})", totals.repaired, totals.repaired_right),
            format!("{} ({})", totals.overruled, totals.overruled_right),
            totals.at_limit.to_string(),
            format!("{} of {}", totals.not_in_source, totals.strings),
            totals.no_answer.to_string(),
            totals.failed.to_string(),
            format!("{:.0} + {:.0}", mean(totals.prompt_tokens as f64), mean(totals.tokens as f64)),
            format!("{:.2} s", mean(totals.seconds)),
        ];
        row(name, cells)
    });
    let head = [
        "repaired (right)",
        "overruled (right)",
        "at limit",
        "not in source",
        "no answer",
        "failed",
        "mean tokens",
        "mean time",
    ];
    table(row("task", head), rows)
}

fn comparison(comparison: &Comparison) -> Vec<String> {
    let change = |Change { this, other, difference }: &Change| {
        let [value, low, high] =
            [difference.value, difference.low, difference.high].map(|it| it * 100.0);
        [percent(*other), percent(*this), format!("{value:+.1} ({low:+.1} to {high:+.1})")]
    };
    let line = |name, cases: usize, f1, exact: [String; 3], moved: [usize; 2]| {
        let cells = [cases.to_string()].into_iter().chain(change(f1)).chain(exact);
        row(name, cells.chain(moved.map(|count| count.to_string())))
    };
    let rows = comparison.tasks.iter().map(|(name, task)| {
        line(name, task.cases, &task.f1, change(&task.accuracy), [task.better, task.worse])
    });
    let Comparison { cases, mean_f1, better, worse, .. } = comparison;
    let all = line(ALL_BY_MEAN, *cases, mean_f1, Default::default(), [*better, *worse]);
    let head = [
        "cases",
        "F1: other",
        "this",
        "change (95%)",
        "exact: other",
        "this",
        "change (95%)",
        "better",
        "worse",
    ];
    let table = table(row("task", head), rows.chain([all]));

    let case = |ChangedCase { this, other }: &ChangedCase| {
        heading(this) + &faults(other, "other: ") + &faults(this, "this:  ")
    };
    let mut parts =
        vec![format!("Compared with the other run, on the cases that both have\n{table}")];
    parts.extend(list("Better in this run", comparison.better_examples.iter().map(case)));
    parts.extend(list("Worse in this run", comparison.worse_examples.iter().map(case)));
    parts
}

fn mistake(example: &Example) -> String {
    heading(example) + &faults(example, "")
}

fn heading(example: &Example) -> String {
    let source = example.source.map(|source| format!(": {source}")).unwrap_or_default();
    format!("  {}", shorten(&format!("{}{source}", example.name), MAX_TEXT))
}

/// An indented line for each kind of fault, with a line end before it.
fn faults(example: &Example, prefix: &str) -> String {
    let pairs = |pairs: &[(&str, &Json)]| {
        let pairs = pairs.iter().map(|(field, value)| format!("{field} {value}").trim().to_owned());
        Some(Vec::from_iter(pairs).join(", ")).filter(|it| !it.is_empty())
    };
    let line = |kind, text: &str| format!("\n    {prefix}{kind:9} {text}");
    if let Some(error) = example.error {
        return line("error", &shorten(error, usize::MAX));
    }
    let kinds = [
        ("no answer", example.text.map(|text| Json::from(text).to_string())),
        ("wrong", pairs(&example.wrong)),
        ("missing", pairs(&example.missing)),
    ];
    let lines =
        kinds.into_iter().filter_map(|(kind, it)| Some(line(kind, &shorten(&it?, MAX_TEXT))));
    lines.reduce(|all, one| all + &one).unwrap_or_else(|| format!("\n    {prefix}right"))
}

/// `None` if there are no items.
fn list(title: &str, items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|all, item| all + "\n" + &item).map(|items| format!("{title}\n{items}"))
}

/// What follows the first [`MAX_ROWS`] of `count` rows.
fn rest(count: usize) -> String {
    match count.saturating_sub(MAX_ROWS) {
        0 => String::new(),
        more => format!("\n… and {more} more, which --json lists"),
    }
}

fn percent(share: f64) -> String {
    format!("{:.1}", share * 100.0)
}

fn interval(Estimate { value, low, high }: Estimate) -> String {
    format!("{} {:>15}", percent(value), format!("({} to {})", percent(low), percent(high)))
}

/// The text on one line, cut off after `limit` characters.
fn shorten(text: &str, limit: usize) -> String {
    let cut = text.char_indices().nth(limit).map(|(end, _)| format!("{}…", &text[..end]));
    cut.as_deref().unwrap_or(text).replace(['\n', '\t'], " ")
}

fn row(name: &str, cells: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    [shorten(name, MAX_NAME)].into_iter().chain(cells.into_iter().map(Into::into)).collect()
}

/// The first column is aligned to the left, and the others to the right.
fn table(head: Vec<String>, rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows = Vec::from_iter([head].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = Vec::from_iter((0..rows[0].len()).filter_map(width));
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("{:2$}{}", row[0], String::from_iter(cells), widths[0]).trim_end().to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
