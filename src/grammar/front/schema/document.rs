//! Places in a schema's documents, and the references between them.

use std::fmt::Write;

use fluent_uri::{Iri, IriRef};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rustc_hash::FxHashMap;

use super::keywords::{Draft, Keyword};
use super::metaschemas;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::json::{Json, push_key, unescape_key};

/// The base of a schema with no `$id`. It is deep so that `../a.json` differs from `a.json`.
const DEFAULT_BASE: &str = "file:///_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/";

/// A place in one of the documents. A place is made before those inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) const ROOT: Self = Self(0);
}

/// How a node is reached from its parent.
#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Key(&'a str),
    Index(usize),
    /// It has no parent: this is a supplied document, with this URI.
    Document(&'a str),
    /// It has no parent: this is the main schema.
    Main,
}

struct SiteData<'a> {
    value: &'a Json,
    parent: Option<NodeId>,
    step: Step<'a>,
    /// The nearest node around it, itself included, that has a base URI of its own.
    resource: NodeId,
    draft: Draft,
}

/// What only a scan of every document can tell. Most schemas never need it.
#[derive(Default)]
struct Index<'a> {
    bases: FxHashMap<NodeId, String>,
    /// The URI that each document was supplied under.
    homes: FxHashMap<NodeId, String>,
    resources: FxHashMap<String, NodeId>,
    anchors: FxHashMap<(NodeId, &'a str), NodeId>,
    /// For each resource. `$recursiveAnchor` is the one with the empty name.
    dynamic_anchors: FxHashMap<NodeId, FxHashMap<&'a str, NodeId>>,
}

pub(super) struct Documents<'a> {
    nodes: Vec<SiteData<'a>>,
    by_address: FxHashMap<*const Json, NodeId>,
    /// Where the main schema is in the user's input.
    main_pointer: String,
    supplied: &'a [(&'a str, &'a Json)],
    /// Whether the text of a document had an integer past 64 bits. It shows that the schema's users
    /// keep integers exact, so that a value need not be valid after rounding too.
    pub(super) has_wide_integers: bool,
    index: Option<Index<'a>>,
}

impl<'a> Documents<'a> {
    pub(super) fn new(
        main: &'a Json,
        main_pointer: String,
        supplied: &'a [(&'a str, &'a Json)],
    ) -> Result<Self> {
        let mut all = supplied.iter().map(|&(_, document)| document).chain([main]);
        let mut documents = Self {
            nodes: Vec::new(),
            by_address: FxHashMap::default(),
            main_pointer,
            supplied,
            has_wide_integers: all.any(|json| json.first_wide_integer().is_some()),
            index: None,
        };
        documents.open(main, Step::Main, Draft::Unstated)?;
        Ok(documents)
    }

    fn open(&mut self, value: &'a Json, step: Step<'a>, draft: Draft) -> Result<NodeId> {
        let node = NodeId(self.nodes.len() as u32);
        self.nodes.push(SiteData { value, parent: None, step, resource: node, draft });
        if let Some(uri) = value["$schema"].as_str() {
            self.nodes[node.0 as usize].draft = Draft::of(uri).ok_or_else(|| {
                Error::new(ErrorKind::Unsupported, "`$schema` names a draft before 4")
                    .at(Place::in_json(self.pointer(node) + "/$schema"))
                    .with_hint("rewrite the schema for draft 4 or later")
            })?;
        }
        Ok(node)
    }

    /// The node of `value`, which lies at `step` in `parent`.
    pub(super) fn child(&mut self, parent: NodeId, step: Step<'a>, value: &'a Json) -> NodeId {
        *self.by_address.entry(value).or_insert_with(|| {
            let node = NodeId(self.nodes.len() as u32);
            let SiteData { mut resource, mut draft, .. } = self.nodes[parent.0 as usize];
            if own_uri(value, draft).is_some() {
                resource = node;
                draft = value["$schema"].as_str().and_then(Draft::of).unwrap_or(draft);
            }
            self.nodes.push(SiteData { value, parent: Some(parent), step, resource, draft });
            node
        })
    }

    fn data(&self, node: NodeId) -> &SiteData<'a> {
        &self.nodes[node.0 as usize]
    }

    pub(super) fn value(&self, node: NodeId) -> &'a Json {
        self.data(node).value
    }

    pub(super) fn draft(&self, node: NodeId) -> Draft {
        self.data(node).draft
    }

    /// The oldest draft that a validator may read the node in. Some obey a `$schema` that has no `$id` beside it.
    pub(super) fn oldest_draft(&self, node: NodeId) -> Draft {
        let named =
            self.path(node).find_map(|node| Draft::of(self.value(node)["$schema"].as_str()?));
        named.map_or(self.draft(node), |named| named.min(self.draft(node)))
    }

    pub(super) fn resource(&self, node: NodeId) -> NodeId {
        self.data(node).resource
    }

    /// `node` and the nodes around it, from the inside out.
    fn path(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self.data(node).parent)
    }

    pub(super) fn pointer(&self, node: NodeId) -> String {
        let mut pointer = String::with_capacity(64);
        for node in self.path(node).collect::<Vec<_>>().into_iter().rev() {
            match self.data(node).step {
                Step::Main => pointer.push_str(&self.main_pointer),
                Step::Document(uri) => pointer.extend([uri, "#"]),
                Step::Index(index) => _ = write!(pointer, "/{index}"),
                Step::Key(key) => push_key(&mut pointer, key),
            }
        }
        pointer
    }

    pub(super) fn is_definition(&self, node: NodeId) -> bool {
        let parent = self.data(node).parent.map(|parent| self.data(parent).step);
        matches!(parent, Some(Step::Key("definitions" | "$defs")))
    }

    /// A short name: the nearest definition's or property's, with a word for the way from there.
    pub(super) fn name(&self, node: NodeId) -> String {
        let mut suffix = String::new();
        for node in self.path(node).take(6) {
            let in_keyword = self.data(node).parent.is_some_and(|parent| {
                matches!(self.data(parent).step, Step::Key("properties" | "definitions" | "$defs"))
            });
            match self.data(node).step {
                Step::Key(key) if in_keyword => return format!("{key}{suffix}"),
                Step::Key("items") => suffix.insert_str(0, "-item"),
                Step::Key("additionalProperties") => suffix.insert_str(0, "-value"),
                Step::Key(key) if Keyword::parse(key).is_some() => {}
                Step::Key(name) | Step::Document(name) => return format!("{name}{suffix}"),
                Step::Index(index) => suffix.insert_str(0, &format!("-{index}")),
                Step::Main => break,
            }
        }
        format!("schema{suffix}")
    }

    /// What `reference`, written at `from`, points to.
    pub(super) fn resolve(&mut self, from: NodeId, reference: &str) -> Result<Option<NodeId>> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let resource = self.resource(from);
        if uri.is_empty()
            && let Some(found) = self.find(resource, &fragment)?
        {
            return Ok(Some(found));
        }
        // Many schemas give every part an `id`, and still write references from the document.
        let document = self.path(from).last().unwrap_or(NodeId::ROOT);
        if uri.is_empty() {
            return self.find(document, &fragment);
        }
        let index = self.index()?;
        let bases = index.bases.get(&resource).into_iter().chain(index.homes.get(&document));
        let uris: Vec<_> = bases.map(|base| join(base, uri)).collect();
        let target = match uris.iter().find_map(|uri| index.resources.get(uri)) {
            Some(&target) => Some(target),
            None => self.metaschema(&uris)?,
        };
        target.map_or(Ok(None), |target| self.find(target, &fragment))
    }

    /// Opens the metaschema that has one of `uris`, unless it is open.
    fn metaschema(&mut self, uris: &[String]) -> Result<Option<NodeId>> {
        let Some((uri, value)) = uris.iter().find_map(|uri| metaschemas::find(uri)) else {
            return Ok(None);
        };
        if let Some(&known) = self.index()?.resources.get(uri) {
            return Ok(Some(known));
        }
        let node = self.open(value, Step::Document(uri), Draft::Unstated)?;
        let mut index = self.index.take().unwrap_or_default();
        self.scan(&mut index, node, uri.to_owned());
        self.index = Some(index);
        Ok(Some(node))
    }

    fn find(&mut self, resource: NodeId, fragment: &str) -> Result<Option<NodeId>> {
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return Ok(self.index()?.anchors.get(&(resource, fragment)).copied());
        }
        Ok(fragment.split('/').skip(1).try_fold(resource, |node, token| {
            let (step, value) = match self.value(node) {
                Json::Object(fields) => {
                    let key = unescape_key(token);
                    fields.get_key_value(&key).map(|(key, value)| (Step::Key(key), value))?
                }
                Json::Array(items) => {
                    let index = token.parse().ok()?;
                    (Step::Index(index), items.get(index)?)
                }
                _ => return None,
            };
            Some(self.child(node, step, value))
        }))
    }

    pub(super) fn has_dynamic_anchors(&mut self, resource: NodeId) -> Result<bool> {
        Ok(self.index()?.dynamic_anchors.contains_key(&resource))
    }

    pub(super) fn dynamic_anchor(
        &mut self,
        resource: NodeId,
        name: &str,
    ) -> Result<Option<NodeId>> {
        let anchors = self.index()?.dynamic_anchors.get(&resource);
        Ok(anchors.and_then(|anchors| anchors.get(name)).copied())
    }

    fn index(&mut self) -> Result<&Index<'a>> {
        let index = match self.index.take() {
            Some(index) => index,
            None => {
                let mut index = Index::default();
                self.scan(&mut index, NodeId::ROOT, DEFAULT_BASE.to_owned());
                for &(uri, document) in self.supplied {
                    let node =
                        self.open(document, Step::Document(uri), self.draft(NodeId::ROOT))?;
                    let home = join(&index.bases[&NodeId::ROOT], uri);
                    self.scan(&mut index, node, home);
                }
                index
            }
        };
        Ok(self.index.insert(index))
    }

    fn scan(&mut self, index: &mut Index<'a>, document: NodeId, home: String) {
        index.resources.entry(home.clone()).or_insert(document);
        index.bases.insert(document, home.clone());
        index.homes.insert(document, home);
        // A value under an unknown keyword may be a schema. Its `$id` counts only if no real
        // subschema has the same one.
        let (mut schemas, mut unknown) = (vec![document], Vec::new());
        while let Some(node) = schemas.pop().or_else(|| unknown.pop()) {
            self.note_names(index, node);
            for (name, inner) in self.parts(node).into_iter().rev() {
                match name {
                    "enum" | "const" | "default" | "examples" => {}
                    "properties" | "patternProperties" | "definitions" | "$defs"
                    | "dependencies" | "dependentSchemas" => {
                        schemas.extend(self.parts(inner).into_iter().rev().map(|(_, node)| node));
                    }
                    _ if name.is_empty() || Keyword::parse(name).is_some() => schemas.push(inner),
                    _ => unknown.push(inner),
                }
            }
        }
    }

    /// The arrays and objects directly inside `node`, with their keys.
    fn parts(&mut self, node: NodeId) -> Vec<(&'a str, NodeId)> {
        let nests = |value: &Json| value.is_object() || value.is_array();
        match self.value(node) {
            Json::Object(fields) => (fields.iter().filter(|(_, value)| nests(value)))
                .map(|(key, value)| (key.as_str(), self.child(node, Step::Key(key), value)))
                .collect(),
            Json::Array(items) => (items.iter().enumerate().filter(|(_, value)| nests(value)))
                .map(|(index, value)| ("", self.child(node, Step::Index(index), value)))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn note_names(&self, index: &mut Index<'a>, node: NodeId) {
        let &SiteData { value, parent, resource, draft, .. } = self.data(node);
        if resource == node
            && let Some(uri) = own_uri(value, draft)
        {
            let outer = index.bases.get(&parent.map_or(node, |parent| self.resource(parent)));
            let base = join(outer.map_or(DEFAULT_BASE, String::as_str), uri);
            index.resources.entry(base.clone()).or_insert(node);
            index.bases.insert(node, base);
        }
        let text = |key| value[key].as_str();
        let in_id = |key| Some(text(key)?.split_once('#')?.1);
        let names = [text("$anchor"), text("$dynamicAnchor"), in_id("$id"), in_id("id")];
        for name in names.into_iter().flatten() {
            index.anchors.entry((resource, name)).or_insert(node);
        }
        let recursive = (value["$recursiveAnchor"] == true && resource == node).then_some("");
        for name in text("$dynamicAnchor").into_iter().chain(recursive) {
            index.dynamic_anchors.entry(resource).or_default().entry(name).or_insert(node);
        }
    }
}

/// The base URI that a subschema gives itself.
fn own_uri(value: &Json, draft: Draft) -> Option<&str> {
    let id = value.get(if draft == Draft::Four { "id" } else { "$id" })?.as_str()?;
    let hidden = draft.ref_stands_alone() && value.get("$ref").is_some();
    id.split('#').next().filter(|uri| !uri.is_empty() && !hidden)
}

/// Resolves `reference` against `base`, and drops the fragment. A reference that isn't a valid URI
/// is kept as it is.
fn join(base: &str, reference: &str) -> String {
    const UNSAFE: &AsciiSet = &CONTROLS.add(b' ');
    let reference = reference.split('#').next().unwrap_or_default();
    let reference = utf8_percent_encode(reference, UNSAFE).to_string();
    let joined = IriRef::parse(reference.as_str())
        .ok()
        .zip(Iri::parse(base).ok())
        .and_then(|(reference, base)| reference.resolve_against(&base).ok());
    joined.map_or(reference.clone(), |uri| uri.normalize().into_string())
}
