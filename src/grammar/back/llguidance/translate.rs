//! Turns a program into llguidance's grammar and lexer, with no Lark text in between.

use std::ops::RangeInclusive;

use index_vec::IndexVec;
use llguidance::api::GrammarInit;
use llguidance::derivre::{ExprRef, RegexAst};
use llguidance::earley::lexerspec::LexerSpec;
use llguidance::earley::{
    Grammar, ParamCond, ParamExpr, ParamRef, ParamValue, SymIdx, SymbolProps,
};
use rustc_hash::FxHashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::grammar::front::lark::from_llguidance;
use crate::grammar::ir::program::{Count, Program, Set, Slot, SymbolId, TokenTermId};
use crate::grammar::ir::regex::{CharSet, Node, Regexes, Rx};
use crate::limits::deeper;

/// llguidance numbers its symbols in 16 bits.
const MOST_SYMBOLS: usize = 65_000;
/// llguidance searches all lexemes each time one is added, so their number must be bounded.
const MOST_LEXEMES: usize = 30_000;

/// The token ids that each of a program's token terminals matches.
pub(crate) type TokenRanges = IndexVec<TokenTermId, Vec<RangeInclusive<u32>>>;

pub(crate) struct Translated {
    pub(crate) grammar: GrammarInit,
    /// The translation matches more texts than the program, because llguidance can't express some
    /// of the program's parts.
    pub(crate) is_loose: bool,
}

/// `program` must be greedy-safe.
pub(crate) fn translate(program: &Program, tokens: &TokenRanges) -> Result<Translated> {
    let mut translator = Translator {
        program,
        grammar: Grammar::new(None),
        lexer: LexerSpec::new().map_err(internal)?,
        symbols: IndexVec::new(),
        lexemes: FxHashMap::default(),
        regexes: FxHashMap::default(),
        is_loose: program.has_guards,
    };
    translator.lexer.setup_lexeme_class(RegexAst::NoMatch).map_err(internal)?;
    translator.symbols =
        program.symbols.iter().map(|_| translator.fresh()).collect::<Result<_>>()?;
    translator.grammar.sym_props_mut(translator.symbols[Program::START]).is_start = true;
    for (id, symbol) in translator.symbols.clone().into_iter_enumerated() {
        for &first in program.alternatives(id) {
            let steps =
                program.steps(first).filter_map(|slot| translator.step(slot, tokens).transpose());
            let steps = steps.collect::<Result<_>>()?;
            translator.grammar.add_rule(symbol, steps).map_err(internal)?;
        }
    }
    Ok(Translated {
        grammar: GrammarInit::Internal(translator.grammar, translator.lexer),
        is_loose: translator.is_loose,
    })
}

fn internal(error: impl std::fmt::Display) -> Error {
    from_llguidance(ErrorKind::Internal, error)
}

fn too_large() -> Error {
    Error::new(ErrorKind::Unsupported, "the grammar has more parts than llguidance can hold")
        .with_hint("use the default engine")
}

struct Translator<'a> {
    program: &'a Program,
    grammar: Grammar,
    lexer: LexerSpec,
    symbols: IndexVec<SymbolId, SymIdx>,
    lexemes: FxHashMap<Rx, SymIdx>,
    /// By expression, and by whether it is subtracted.
    regexes: FxHashMap<(Rx, bool), ExprRef>,
    is_loose: bool,
}

impl Translator<'_> {
    fn fresh(&mut self) -> Result<SymIdx> {
        let count = self.grammar.num_symbols();
        if count > MOST_SYMBOLS || self.lexemes.len() > MOST_LEXEMES {
            return Err(too_large());
        }
        Ok(self.grammar.fresh_symbol_ext(&format!("s{count}"), SymbolProps::default()))
    }

    fn rule(&mut self, alternatives: &[&[SymIdx]]) -> Result<SymIdx> {
        let symbol = self.fresh()?;
        for steps in alternatives {
            self.grammar.add_rule(symbol, steps.to_vec()).map_err(internal)?;
        }
        Ok(symbol)
    }

    fn step(&mut self, slot: Slot, tokens: &TokenRanges) -> Result<Option<SymIdx>> {
        Ok(Some(match slot {
            Slot::Text(rx) => self.lexeme(rx)?,
            Slot::Token(index) => {
                let ids = tokens[index].clone();
                let lexeme = self.lexer.add_special_token(String::new(), ids).map_err(internal)?;
                let symbol = self.fresh()?;
                self.grammar.make_terminal(symbol, lexeme, &self.lexer).map_err(internal)?;
                symbol
            }
            Slot::Call(symbol) => self.symbols[symbol],
            Slot::Loop { body, min, max } => self.repeat(self.symbols[body], min, max)?,
            Slot::Open(set) => self.set(&self.program.sets[set])?,
            Slot::Fresh | Slot::End | Slot::Choose(_) | Slot::Took(..) => return Ok(None),
        }))
    }

    fn repeat(&mut self, item: SymIdx, min: u32, max: Option<u32>) -> Result<SymIdx> {
        let required = self.exactly(item, min)?;
        let Some(max) = max else {
            // Use left recursion: with right recursion, llguidance's Earley rows grow at each
            // iteration.
            let list = self.rule(&[&[required]])?;
            self.grammar.add_rule(list, vec![list, item]).map_err(internal)?;
            return Ok(list);
        };
        let optional = self.at_most(item, max - min)?;
        self.rule(&[&[required, optional]])
    }

    /// Builds the repetition by doubling, so that its size is logarithmic in the count.
    fn exactly(&mut self, item: SymIdx, count: u32) -> Result<SymIdx> {
        if count < 4 {
            return self.rule(&[&vec![item; count as usize]]);
        }
        let half = self.exactly(item, count / 2)?;
        self.rule(&[&[half, half, item][..2 + count as usize % 2]])
    }

    fn at_most(&mut self, item: SymIdx, count: u32) -> Result<SymIdx> {
        if count < 2 {
            return self.rule(&[&[][..], &[item]][..=count as usize]);
        }
        let pair = self.rule(&[&[item, item]])?;
        let pairs = self.at_most(pair, (count - 1) / 2)?;
        if count % 2 == 1 {
            return self.rule(&[&[pairs], &[pairs, item]]);
        }
        self.rule(&[&[], &[pairs, item], &[pairs, pair]])
    }

    /// A parametric rule, whose parameter has a bit for each member that has come.
    fn set(&mut self, set: &Set) -> Result<SymIdx> {
        let separator = self.symbols[set.separator];
        let bits = |wanted: fn(Count) -> bool| {
            let entries = set.entries.iter().take(64).enumerate();
            entries
                .filter(|(_, entry)| wanted(entry.count))
                .fold(0_u64, |bits, (bit, _)| bits | 1 << bit)
        };
        let (required, members) =
            (bits(|count| count == Count::Once), bits(|count| count != Count::Any));
        let repeats = set.entries.iter().any(|entry| entry.count == Count::Any);
        let counts = set.min > required.count_ones().max(1) || set.max.is_some();
        if set.entries.len() > 64 || counts {
            self.is_loose = true;
            let entries: Vec<_> =
                set.entries.iter().map(|entry| [self.symbols[entry.symbol]]).collect();
            let entry = self.rule(&entries.iter().map(|entry| &entry[..]).collect::<Vec<_>>())?;
            let next = self.rule(&[&[separator, entry]])?;
            let more = self.repeat(next, 0, None)?;
            return self.rule(&[&[], &[entry, more]]);
        }

        let (whole, entry, rest) = (self.fresh()?, self.fresh()?, self.fresh()?);
        self.grammar.make_parametric(entry).map_err(internal)?;
        self.grammar.make_parametric(rest).map_err(internal)?;
        let mut add = |symbol, condition, steps| {
            self.grammar.add_rule_ext(symbol, condition, steps).map_err(internal)
        };
        let bit_is =
            |bit: usize, value| ParamCond::EQ(ParamRef::single_bit(bit as u8), ParamValue(value));
        let mut earlier = None;
        for (bit, member) in set.entries.iter().enumerate() {
            let (mut condition, after) = match member.count {
                Count::Any => (ParamCond::GE(ParamRef::full(), ParamValue(0)), ParamExpr::SelfRef),
                _ => (bit_is(bit, 0), ParamExpr::BitOr(ParamValue(1 << bit))),
            };
            if member.count == Count::Once
                && bit < set.ordered
                && let Some(earlier) = earlier.replace(bit)
            {
                condition = ParamCond::And(condition.into(), bit_is(earlier, 1).into());
            }
            add(
                entry,
                condition,
                vec![(self.symbols[member.symbol], ParamExpr::Null), (rest, after)],
            )?;
        }
        let each_required =
            (0..64).filter(|bit| required >> bit & 1 == 1).map(|bit| bit_is(bit, 1));
        let complete = each_required.reduce(|a, b| ParamCond::And(a.into(), b.into()));
        add(rest, complete.unwrap_or(ParamCond::True), Vec::new())?;
        let has_room = if repeats {
            ParamCond::True
        } else {
            ParamCond::NE(ParamRef::full(), ParamValue(members))
        };
        add(rest, has_room, vec![(separator, ParamExpr::Null), (entry, ParamExpr::SelfRef)])?;
        add(whole, ParamCond::True, vec![(entry, ParamExpr::Const(ParamValue(0)))])?;
        if required == 0 && set.min == 0 {
            add(whole, ParamCond::True, Vec::new())?;
        }
        Ok(whole)
    }

    fn lexeme(&mut self, rx: Rx) -> Result<SymIdx> {
        if let Some(&symbol) = self.lexemes.get(&rx) {
            return Ok(symbol);
        }
        let regex = RegexAst::ExprRef(self.regex(rx, false)?);
        let lexeme = self.lexer.add_greedy_lexeme(String::new(), regex, false, None, usize::MAX);
        let symbol = self.fresh()?;
        self.grammar
            .make_terminal(symbol, lexeme.map_err(internal)?, &self.lexer)
            .map_err(internal)?;
        self.lexemes.insert(rx, symbol);
        Ok(symbol)
    }

    fn regex(&mut self, rx: Rx, subtracted: bool) -> Result<ExprRef> {
        if let Some(&known) = self.regexes.get(&(rx, subtracted)) {
            return Ok(known);
        }
        let ast = deeper(|| self.regex_ast(&self.program.rules.regexes, rx, subtracted))?;
        let regex = self.lexer.regex_builder.mk(&ast).map_err(internal)?;
        self.regexes.insert((rx, subtracted), regex);
        Ok(regex)
    }

    fn regex_ast(&mut self, regexes: &Regexes, rx: Rx, subtracted: bool) -> Result<RegexAst> {
        let mut each = |parts: &[Rx], subtracted| -> Result<Vec<_>> {
            parts.iter().map(|&part| self.regex(part, subtracted).map(RegexAst::ExprRef)).collect()
        };
        Ok(match *regexes.node(rx) {
            Node::Nothing => RegexAst::NoMatch,
            Node::Empty => RegexAst::EmptyString,
            Node::Set(id) => class(regexes.char_set(id)),
            Node::Concat(..) => RegexAst::Concat(each(&regexes.chain(rx), subtracted)?),
            Node::Alt(ref choices) => RegexAst::Or(each(choices, subtracted)?),
            Node::And(ref parts) => RegexAst::And(each(parts, subtracted)?),
            Node::Repeat { item, min, max } => {
                let item = RegexAst::Concat(each(&[item], subtracted)?);
                RegexAst::Repeat(item.into(), min, max.unwrap_or(u32::MAX))
            }
            Node::Minus(from, what) => {
                let what = RegexAst::Not(RegexAst::Concat(each(&[what], !subtracted)?).into());
                RegexAst::And(vec![RegexAst::Concat(each(&[from], subtracted)?), what])
            }
            Node::Table(_) => return Err(internal("a Lark lexeme can't be translated again")),
            Node::Indexed(ref indexed) => {
                self.is_loose = true;
                match indexed.codes.quote() {
                    _ if subtracted => RegexAst::NoMatch,
                    Some(quote) => RegexAst::Regex(format!(r"([^{quote}\\]|\\.)*")),
                    None => RegexAst::Regex("(?s).*".into()),
                }
            }
            // llguidance's `multipleOf` overflows and refuses trailing zeros, so it isn't used.
            Node::Multiple(_) => {
                self.is_loose = true;
                if subtracted { RegexAst::NoMatch } else { RegexAst::Regex("[0-9.]*".into()) }
            }
        })
    }
}

fn class(set: &CharSet) -> RegexAst {
    if let Some(only) = set.single() {
        return RegexAst::Literal(only.into());
    }
    let ranges = set.ranges().iter().map(|(low, high)| format!(r"\x{{{low:X}}}-\x{{{high:X}}}"));
    RegexAst::Regex(format!("[{}]", ranges.collect::<String>()))
}
