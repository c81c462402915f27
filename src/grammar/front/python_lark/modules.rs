//! Joins a grammar with the modules that it imports.
//!
//! Importing a rule also brings in what the rule refers to. As in Python, those names get the
//! module's path in front, as in `json__pair`, so that they don't clash with the importer's.

use std::io::Read;
use std::path::{Path, PathBuf};

use index_vec::{IndexVec, define_index_type};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::standard;
use super::syntax::{self, Definition, Import, Item, ItemId, Items, Name, Sources, Statement};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::front::lark::with_line_feeds;
use crate::grammar::ir::rules::Rules;
use crate::limits::Limit;

/// Files import each other no deeper.
const MAX_DEPTH: usize = 50;

define_index_type! {
    pub(super) struct DefinitionId = u32;
}

type Scope = IndexMap<String, DefinitionId>;

/// A grammar with all that it imports.
#[derive(Default)]
pub(super) struct Program {
    pub(super) items: Items,
    pub(super) definitions: IndexVec<DefinitionId, Definition>,
    pub(super) scope: Scope,
    pub(super) ignored: Vec<DefinitionId>,
    /// The definitions before this one are imported.
    pub(super) first_own: usize,
    /// The length that each standard terminal's pattern has in Python.
    pub(super) standard_lengths: FxHashMap<DefinitionId, usize>,
    /// Those of the main file, if the rules keep marks.
    pub(super) sources: Sources,
    /// The names that were imported from a module which lacks them, with a hint. As in Python, that
    /// is an error only if the name is used.
    missing: FxHashMap<String, String>,
}

pub(super) fn load(source: &str, folder: Option<&Path>, rules: &mut Rules) -> Result<Program> {
    let mut loader =
        Loader { program: Program::default(), rules, root: folder, importers: Vec::new() };
    let scope = loader.file(source, folder, &[])?;
    Ok(Program { scope, ..loader.program })
}

pub(super) fn error_at(name: &Name, message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidGrammar, message).at(name.place.clone()).with_hint(hint)
}

impl Program {
    pub(super) fn look_up(&self, scope: &Scope, name: &Name) -> Result<DefinitionId> {
        let text = name.text.as_str();
        scope.get(text).copied().ok_or_else(|| {
            let is_near = |other: &&String| {
                other.len().max(text.len()) <= 64
                    && strsim::osa_distance(other, text) <= 2.min(text.len() / 2)
            };
            let is_common =
                standard::module("common").into_iter().flatten().any(|one| one.0 == text);
            let hint = match (self.missing.get(text), scope.keys().find(is_near)) {
                (Some(hint), _) => hint.clone(),
                _ if is_common => format!("add `%import common.{text}`"),
                (_, Some(other)) => format!("did you mean `{other}`?"),
                _ => "define it, or put it in double quotes if it is text".to_owned(),
            };
            error_at(name, format!("`{text}` is used but not defined"), hint)
        })
    }

    /// The rules, terminals and templates that a rule's body names, other than its parameters.
    pub(super) fn names_in<'a>(&'a self, rule: &'a Definition) -> Vec<&'a Name> {
        let parameters: FxHashSet<_> = rule.parameters.iter().collect();
        let (mut names, mut pending) = (Vec::new(), Vec::from_iter(rule.body));
        while let Some(item) = pending.pop() {
            match &self.items[item] {
                Item::Name(name) => names.push(name),
                Item::Template(name, arguments) => {
                    names.push(name);
                    pending.extend(arguments.iter().rev());
                }
                Item::Seq(parts) | Item::Alt(parts) => pending.extend(parts.iter().rev()),
                Item::Repeat { item, .. } => pending.push(*item),
                Item::Terminal(_) | Item::Literal(..) => {}
            }
        }
        names.retain(|name| !parameters.contains(&name.text));
        names
    }
}

/// One step of the chain of imports that leads to the file being read.
struct Importer {
    prefix: String,
    aliases: IndexMap<String, String>,
    place: Place,
}

struct Loader<'a> {
    program: Program,
    rules: &'a mut Rules,
    /// The folder of the main grammar.
    root: Option<&'a Path>,
    importers: Vec<Importer>,
}

impl Loader<'_> {
    /// The name that the main grammar has for a name in the file being read.
    fn outer_name(&mut self, name: &str) -> String {
        let name = self.importers.iter().rev().fold(name.to_owned(), |name, importer| {
            let alias = importer.aliases.get(&name).cloned();
            alias.unwrap_or_else(|| format!("{}__{name}", importer.prefix))
        });
        self.rules.fuel.charge(name.len() * (1 + self.importers.len()) / 8);
        name
    }

    /// Errors and reports can point only into the main grammar, so all that is imported gets the
    /// place of its `%import` there.
    fn outer_place(&self, place: &Place) -> Place {
        self.importers.first().map_or(place, |importer| &importer.place).clone()
    }

    fn rename(&mut self, name: &mut Name) {
        *name = Name { text: self.outer_name(&name.text), place: self.outer_place(&name.place) };
    }

    fn file(
        &mut self,
        source: &str,
        folder: Option<&Path>,
        standard: &[standard::Terminal],
    ) -> Result<Scope> {
        self.rules.spend(source.len())?;
        let mut items = std::mem::take(&mut self.program.items);
        let first_item = items.next_idx();
        let file = syntax::parse(source, &mut items, self.rules)?;
        for item in &mut items[first_item..] {
            match item {
                Item::Name(name) | Item::Template(name, _) => self.rename(name),
                Item::Literal(_, place) => *place = self.outer_place(place),
                _ => {}
            }
        }
        self.program.items = items;
        if self.importers.is_empty() {
            self.program.sources = file.sources;
        }

        let mut scope = Scope::new();
        for import in joined_imports(&file.statements) {
            self.import(import, folder, &mut scope)?;
        }
        self.program.first_own = self.program.definitions.len();
        for statement in file.statements {
            self.statement(statement, &mut scope)?;
        }
        for &(name, length, _) in standard {
            let name = self.outer_name(name);
            self.program.standard_lengths.extend(scope.get(&name).map(|&id| (id, length)));
        }
        // A terminal is made of what its parts are now, whatever an importer overrides later.
        file.in_terminals.into_iter().try_for_each(|item| self.bind(item, &scope))?;
        Ok(scope)
    }

    fn bind(&mut self, item: ItemId, scope: &Scope) -> Result<()> {
        if let Item::Name(name) = &self.program.items[item] {
            self.program.items[item] = Item::Terminal(self.program.look_up(scope, name)?);
        }
        Ok(())
    }

    fn statement(&mut self, mut statement: Statement, scope: &mut Scope) -> Result<()> {
        use Statement::{Define, Extend, Ignore, Import, Override};
        let mut known = None;
        if let Define(new) | Override(new) | Extend(new) = &mut statement {
            self.rename(&mut new.name);
            new.parameters.iter_mut().for_each(|name| *name = self.outer_name(name));
            known = scope.get(&new.name.text).copied();
        }
        let Program { definitions, items, ignored, .. } = &mut self.program;
        match (statement, known) {
            (Ignore(new), _) if self.importers.is_empty() => ignored.push(definitions.push(new)),
            (Ignore(_) | Import(_), _) => {}
            (Define(new), None) | (Override(new), Some(_)) => {
                scope.insert(new.name.text.clone(), definitions.push(new));
            }
            (Define(Definition { name, .. }), Some(_)) => {
                let hint =
                    "put `%override` before it to replace the first, or `%extend` to add to it";
                return Err(error_at(&name, format!("`{}` is defined twice", name.text), hint));
            }
            (Override(Definition { name, .. }) | Extend(Definition { name, .. }), None) => {
                let message = format!("there is no earlier `{}` to change", name.text);
                return Err(error_at(&name, message, "define or import it first"));
            }
            (Extend(new), Some(id)) => {
                let old = &mut definitions[id];
                let (Some(more), Some(body)) =
                    (new.body, old.body.filter(|_| old.parameters == new.parameters))
                else {
                    let message =
                        format!("`{}` is only declared, or has other parameters", new.name.text);
                    return Err(error_at(&new.name, message, "use `%override` to replace it"));
                };
                let choices = match &items[body] {
                    Item::Alt(choices) => [&[more], &choices[..]].concat(),
                    _ => vec![more, body],
                };
                self.rules.spend(choices.len())?;
                old.body = Some(items.push(Item::Alt(choices)));
            }
        }
        Ok(())
    }

    fn import(&mut self, import: Import, folder: Option<&Path>, scope: &mut Scope) -> Result<()> {
        let file_name = format!("{}.lark", import.path.join("/"));
        let Source { text, folder, standard } = self
            .find(&import, &file_name, folder)
            .map_err(|error| error.at(import.place.clone()))?;
        self.importers.push(Importer {
            prefix: import.path.join("__"),
            aliases: import.names.iter().cloned().collect(),
            place: import.place.clone(),
        });
        let module = self.file(&text, folder.as_deref(), standard).map_err(|error| {
            // An error that has been given the place of an `%import` has lost its own.
            let own_place = error.place().filter(|&place| *place != self.importers[0].place);
            let at = own_place.map(|place| format!(", at {place}")).unwrap_or_default();
            let message = format!("in {file_name}{at}: {}", error.message());
            error.restated(message).at(import.place.clone())
        })?;
        let mut pending = Vec::new();
        for (name, _) in &import.names {
            let outer = self.outer_name(name);
            if !module.contains_key(&outer) {
                let hint = match standard {
                    [] => format!("{file_name} has no `{name}`"),
                    _ => {
                        format!("`{name}` is not one of the terminals of the standard {file_name}")
                    }
                };
                self.program.missing.insert(outer.clone(), hint);
            }
            pending.push(outer);
        }
        self.importers.pop();

        let mut seen = FxHashSet::default();
        while let Some(name) = pending.pop() {
            self.rules.spend(4)?;
            let Some(&id) = module.get(&name).filter(|&&id| seen.insert(id)) else { continue };
            let used = self.program.names_in(&self.program.definitions[id]);
            pending.extend(used.into_iter().map(|name| name.text.clone()));
            if scope.insert(name.clone(), id).is_some() {
                let error =
                    Error::new(ErrorKind::InvalidGrammar, format!("`{name}` is imported twice"));
                return Err(error.at(import.place).with_hint("rename one, with `-> NEW_NAME`"));
            }
        }
        Ok(())
    }

    /// A relative import looks beside the importing file first, and any other among the standard
    /// modules first. A path is made of names, so it can't leave the folder.
    fn find(&self, import: &Import, file_name: &str, folder: Option<&Path>) -> Result<Source> {
        if self.importers.len() >= MAX_DEPTH {
            let message = format!("imports are nested more than {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::InvalidGrammar, message)
                .with_hint("a file can't import itself"));
        }
        let standard = standard::module(&import.path.join("."));
        let folder =
            if import.is_relative { folder } else { self.root.filter(|_| standard.is_none()) };
        let path = folder.map(|folder| folder.join(file_name)).filter(|path| path.is_file());
        match (path, standard) {
            (Some(path), _) => {
                let text = self.read(&path)?;
                Ok(Source { text, folder: path.parent().map(Path::to_owned), standard: &[] })
            }
            (None, Some(standard)) => {
                let text =
                    standard.iter().map(|(name, _, body)| format!("{name}: {body}\n")).collect();
                Ok(Source { text, folder: None, standard })
            }
            (None, None) => {
                let hint = match self.root {
                    Some(_) => "put it beside the grammar",
                    None => {
                        "with no folder to import from, there are only common, unicode, python and lark"
                    }
                };
                let message = format!("the module {file_name} was not found");
                Err(Error::new(ErrorKind::InvalidGrammar, message).with_hint(hint))
            }
        }
    }

    fn read(&self, path: &Path) -> Result<String> {
        let most = self.rules.limits.get(Limit::SourceBytes).saturating_add(1);
        let mut bytes = Vec::new();
        let unreadable = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::InvalidGrammar,
                format!("{} can't be read: {cause}", path.display()),
            )
        };
        let read =
            std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
        self.rules.limits.check(Limit::SourceBytes, read.map_err(|error| unreadable(&error))?)?;
        let source = String::from_utf8(bytes).map_err(|error| unreadable(&error))?;
        Ok(with_line_feeds(&source).into())
    }
}

struct Source {
    text: String,
    folder: Option<PathBuf>,
    standard: &'static [standard::Terminal],
}

/// One import for each module, with all the names that are taken from it.
fn joined_imports(statements: &[Statement]) -> Vec<Import> {
    let mut imports = IndexMap::new();
    for statement in statements {
        if let Statement::Import(Import { path, is_relative, names, place }) = statement {
            let joined = imports.entry((path, is_relative)).or_insert_with(|| Import {
                path: path.clone(),
                is_relative: *is_relative,
                names: Vec::new(),
                place: place.clone(),
            });
            joined.names.extend_from_slice(names);
        }
    }
    imports.into_values().collect()
}
