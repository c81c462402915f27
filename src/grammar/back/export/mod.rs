//! Writing a grammar as GBNF for stock llama.cpp, or as Lark for plain llguidance.
//!
//! [`translate`] turns the rules into [`terms`] that the target has, [`llama`] reshapes those that
//! llama.cpp would refuse, [`naming`] picks the ones that get a name, and [`print`] writes them.
//! Those three ask [`xgrammar`] for forms that XGrammar reads the same way.

mod llama;
mod naming;
mod orders;
mod print;
mod terms;
mod translate;
mod xgrammar;

use crate::error::{Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::back::llguidance::lexemes;
use crate::limits::Limit;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Target {
    Gbnf,
    Lark,
}

impl Grammar {
    /// GBNF that loads in stock llama.cpp, and matches the same texts there. So it does in XGrammar,
    /// unless it names a model's tokens.
    ///
    /// ```
    /// let grammar = tokenmask::Grammar::regex("(yes|no)!{1,3}")?;
    /// assert_eq!(grammar.to_gbnf()?, "root ::= (\"yes\" | \"no\") \"!\"{1,3}\n");
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported), with the keyword's place, for what
    /// GBNF can't say: a guard such as `uniqueItems`, keys in any order, or constraints on one string or
    /// number that take more than 40,000 states. Also for llguidance's dialect of Lark, if what it
    /// matches depends on its greedy lexer.
    pub fn to_gbnf(&self) -> Result<String> {
        self.export(Target::Gbnf, None)
    }

    /// Lark, with llama.cpp's `%llguidance {}` prefix, that matches the same texts in plain
    /// llguidance.
    ///
    /// # Errors
    ///
    /// As for [`Grammar::to_gbnf`], but of the constraints on one value only `multipleOf` takes
    /// states.
    pub fn to_lark(&self) -> Result<String> {
        self.export(Target::Lark, None)
    }

    /// Like [`Grammar::to_gbnf`], but where that refuses, this matches more texts. Each warning
    /// names a constraint that was loosened, so the output needs validating.
    pub fn to_gbnf_lossy(&self) -> Result<(String, Vec<Warning>)> {
        let mut losses = Vec::new();
        Ok((self.export(Target::Gbnf, Some(&mut losses))?, losses))
    }

    /// Like [`Grammar::to_lark`], loosening as [`Grammar::to_gbnf_lossy`] does.
    pub fn to_lark_lossy(&self) -> Result<(String, Vec<Warning>)> {
        let mut losses = Vec::new();
        Ok((self.export(Target::Lark, Some(&mut losses))?, losses))
    }

    fn export(&self, target: Target, losses: Option<&mut Vec<Warning>>) -> Result<String> {
        self.check_has_sources()?;
        let rules = self.to_rules()?;
        let mut rules =
            if target == Target::Lark { lexemes::cut(&rules)? } else { rules.into_owned() };
        rules.fuel = rules.limits.fuel(Limit::CompileWork);
        let mut terms = translate::translate(&mut rules, target, losses)?;
        if target == Target::Gbnf {
            llama::reshape(&mut terms)?;
        }
        Ok(print::print(&terms, &naming::Naming::of(&terms, target), target))
    }
}
