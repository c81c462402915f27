//! Brings a program's terminals into the shared DFA.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::grammar::ir::program::Program;
use crate::grammar::ir::regex::{Code, Rx};
use crate::limits::Fuel;
use crate::matcher::earley::dfa::{Dfa, DfaStateId};
use crate::memory::map_bytes;

/// One program's terminals in one cache's DFA. Each is brought in when it is first needed.
#[derive(Default)]
pub(super) struct Terminals {
    /// From the program's expressions, over characters, to the DFA's, over UTF-8 bytes.
    imported: FxHashMap<Rx, Rx>,
    starts: FxHashMap<Rx, DfaStateId>,
}

impl Terminals {
    /// The DFA state at the start of the terminal `rx`.
    pub(super) fn start(
        &mut self,
        program: &Program,
        rx: Rx,
        dfa: &mut Dfa,
        fuel: &mut Fuel,
    ) -> Result<DfaStateId> {
        if let Some(&known) = self.starts.get(&rx) {
            return Ok(known);
        }
        let source = &program.rules.regexes;
        let in_bytes = dfa.regexes.import(source, rx, &mut self.imported, Code::Utf8);
        let start = dfa.state(in_bytes, fuel)?;
        self.starts.insert(rx, start);
        Ok(start)
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.imported) + map_bytes(&self.starts)
    }
}
