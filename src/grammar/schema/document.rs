//! Places in a schema's documents, and the references between them.

use std::fmt::Write;

use fluent_uri::{Iri, IriRef};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::keywords::{Draft, Keyword};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::json::Json;

/// The base of a schema with no `$id`. It is deep so that `../a.json` differs from `a.json`.
const DEFAULT_BASE: &str = "file:///_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/_/";

/// A place in one of the documents. A place is made before those inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Site(u32);

impl Site {
    pub(super) const ROOT: Self = Self(0);
}

/// How a site is reached from its parent.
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
    value: &'a Value,
    parent: Option<Site>,
    step: Step<'a>,
    /// The nearest site around it, itself included, that has a base URI of its own.
    resource: Site,
    draft: Draft,
}

/// What only a scan of every document can tell. Most schemas never need it.
#[derive(Default)]
struct Index<'a> {
    bases: FxHashMap<Site, String>,
    /// The URI that each document was supplied under.
    homes: FxHashMap<Site, String>,
    resources: FxHashMap<String, Site>,
    anchors: FxHashMap<(Site, &'a str), Site>,
    /// For each resource. `$recursiveAnchor` is the one with the empty name.
    dynamic_anchors: FxHashMap<Site, FxHashMap<&'a str, Site>>,
}

pub(super) struct Documents<'a> {
    sites: Vec<SiteData<'a>>,
    by_address: FxHashMap<*const Value, Site>,
    /// Where the main schema is in the user's input.
    main_pointer: String,
    supplied: &'a [(&'a str, Json<'a>)],
    /// The text of each number that its `Value` may have rounded, where there was a text.
    numerals: FxHashMap<*const Value, &'a str>,
    /// Whether one of those is an integer. It shows that the schema's users keep integers exact,
    /// so that a value need not be valid after rounding too.
    pub(super) has_wide_integers: bool,
    index: Option<Index<'a>>,
}

impl<'a> Documents<'a> {
    pub(super) fn new(
        main: Json<'a>,
        main_pointer: String,
        supplied: &'a [(&'a str, Json<'a>)],
    ) -> Result<Self> {
        let all = supplied.iter().map(|&(_, document)| document).chain([main]);
        let numerals: FxHashMap<_, _> = all
            .flat_map(Json::exact_numbers)
            .map(|(number, text)| (std::ptr::from_ref(number), text))
            .collect();
        let mut documents = Self {
            sites: Vec::new(),
            by_address: FxHashMap::default(),
            main_pointer,
            supplied,
            has_wide_integers: numerals.values().any(|text| !text.contains(['.', 'e', 'E'])),
            numerals,
            index: None,
        };
        documents.open(main.value, Step::Main, Draft::Unstated)?;
        Ok(documents)
    }

    fn open(&mut self, value: &'a Value, step: Step<'a>, draft: Draft) -> Result<Site> {
        let site = Site(self.sites.len() as u32);
        self.sites.push(SiteData { value, parent: None, step, resource: site, draft });
        if let Some(uri) = value["$schema"].as_str() {
            self.sites[site.0 as usize].draft = Draft::of(uri).ok_or_else(|| {
                Error::new(ErrorKind::Unsupported, "`$schema` names a draft before 4")
                    .at(Place::in_json(self.pointer(site) + "/$schema"))
                    .with_hint("rewrite the schema for draft 4 or later")
            })?;
        }
        Ok(site)
    }

    /// The site of `value`, which lies at `step` in `parent`.
    pub(super) fn child(&mut self, parent: Site, step: Step<'a>, value: &'a Value) -> Site {
        *self.by_address.entry(value).or_insert_with(|| {
            let site = Site(self.sites.len() as u32);
            let SiteData { mut resource, mut draft, .. } = self.sites[parent.0 as usize];
            if own_uri(value, draft).is_some() {
                resource = site;
                draft = value["$schema"].as_str().and_then(Draft::of).unwrap_or(draft);
            }
            self.sites.push(SiteData { value, parent: Some(parent), step, resource, draft });
            site
        })
    }

    fn data(&self, site: Site) -> &SiteData<'a> {
        &self.sites[site.0 as usize]
    }

    pub(super) fn value(&self, site: Site) -> &'a Value {
        self.data(site).value
    }

    /// The text that `number` was read from, if it may have been rounded and the text is known.
    pub(super) fn numeral(&self, number: &Value) -> Option<&'a str> {
        self.numerals.get(&std::ptr::from_ref(number)).copied()
    }

    pub(super) fn draft(&self, site: Site) -> Draft {
        self.data(site).draft
    }

    pub(super) fn resource(&self, site: Site) -> Site {
        self.data(site).resource
    }

    /// `site` and the sites around it, from the inside out.
    fn path(&self, site: Site) -> impl Iterator<Item = Site> {
        std::iter::successors(Some(site), |&site| self.data(site).parent)
    }

    pub(super) fn pointer(&self, site: Site) -> String {
        let mut pointer = String::with_capacity(64);
        for site in self.path(site).collect::<Vec<_>>().into_iter().rev() {
            match self.data(site).step {
                Step::Main => pointer.push_str(&self.main_pointer),
                Step::Document(uri) => pointer.extend([uri, "#"]),
                Step::Index(index) => _ = write!(pointer, "/{index}"),
                Step::Key(key) => push_key(&mut pointer, key),
            }
        }
        pointer
    }

    pub(super) fn is_definition(&self, site: Site) -> bool {
        let parent = self.data(site).parent.map(|parent| self.data(parent).step);
        matches!(parent, Some(Step::Key("definitions" | "$defs")))
    }

    /// A short name: the nearest definition's or property's, with a word for the way from there.
    pub(super) fn name(&self, site: Site) -> String {
        let mut suffix = String::new();
        for site in self.path(site).take(6) {
            let in_keyword = self.data(site).parent.is_some_and(|parent| {
                matches!(self.data(parent).step, Step::Key("properties" | "definitions" | "$defs"))
            });
            match self.data(site).step {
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
    pub(super) fn resolve(&mut self, from: Site, reference: &str) -> Result<Option<Site>> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let resource = self.resource(from);
        if uri.is_empty()
            && let Some(found) = self.find(resource, &fragment)?
        {
            return Ok(Some(found));
        }
        // Many schemas give every part an `id`, and still write references from the document.
        let document = self.path(from).last().unwrap_or(Site::ROOT);
        if uri.is_empty() {
            return self.find(document, &fragment);
        }
        let index = self.index()?;
        let mut bases = index.bases.get(&resource).into_iter().chain(index.homes.get(&document));
        match bases.find_map(|base| index.resources.get(&join(base, uri))) {
            Some(&resource) => self.find(resource, &fragment),
            None => Ok(None),
        }
    }

    fn find(&mut self, resource: Site, fragment: &str) -> Result<Option<Site>> {
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return Ok(self.index()?.anchors.get(&(resource, fragment)).copied());
        }
        Ok(fragment.split('/').skip(1).try_fold(resource, |site, token| {
            let (step, value) = match self.value(site) {
                Value::Object(fields) => {
                    let key = token.replace("~1", "/").replace("~0", "~");
                    fields.get_key_value(&key).map(|(key, value)| (Step::Key(key), value))?
                }
                Value::Array(items) => {
                    let index = token.parse().ok()?;
                    (Step::Index(index), items.get(index)?)
                }
                _ => return None,
            };
            Some(self.child(site, step, value))
        }))
    }

    pub(super) fn has_dynamic_anchors(&mut self, resource: Site) -> Result<bool> {
        Ok(self.index()?.dynamic_anchors.contains_key(&resource))
    }

    pub(super) fn dynamic_anchor(&mut self, resource: Site, name: &str) -> Result<Option<Site>> {
        let anchors = self.index()?.dynamic_anchors.get(&resource);
        Ok(anchors.and_then(|anchors| anchors.get(name)).copied())
    }

    fn index(&mut self) -> Result<&Index<'a>> {
        let index = match self.index.take() {
            Some(index) => index,
            None => {
                let mut index = Index::default();
                self.scan(&mut index, Site::ROOT, DEFAULT_BASE.to_owned());
                for &(uri, document) in self.supplied {
                    let site =
                        self.open(document.value, Step::Document(uri), self.draft(Site::ROOT))?;
                    let home = join(&index.bases[&Site::ROOT], uri);
                    self.scan(&mut index, site, home);
                }
                index
            }
        };
        Ok(self.index.insert(index))
    }

    fn scan(&mut self, index: &mut Index<'a>, document: Site, home: String) {
        index.resources.entry(home.clone()).or_insert(document);
        index.bases.insert(document, home.clone());
        index.homes.insert(document, home);
        // What lies under an unknown keyword may be a schema, but never wins a name over one.
        let (mut schemas, mut unknown) = (vec![document], Vec::new());
        while let Some(site) = schemas.pop().or_else(|| unknown.pop()) {
            self.note_names(index, site);
            for (name, inner) in self.parts(site).into_iter().rev() {
                match name {
                    "enum" | "const" | "default" | "examples" => {}
                    "properties" | "patternProperties" | "definitions" | "$defs"
                    | "dependencies" | "dependentSchemas" => {
                        schemas.extend(self.parts(inner).into_iter().rev().map(|(_, site)| site));
                    }
                    _ if name.is_empty() || Keyword::parse(name).is_some() => schemas.push(inner),
                    _ => unknown.push(inner),
                }
            }
        }
    }

    /// The arrays and objects directly inside `site`, with their keys.
    fn parts(&mut self, site: Site) -> Vec<(&'a str, Site)> {
        let nests = |value: &Value| value.is_object() || value.is_array();
        match self.value(site) {
            Value::Object(fields) => (fields.iter().filter(|(_, value)| nests(value)))
                .map(|(key, value)| (key.as_str(), self.child(site, Step::Key(key), value)))
                .collect(),
            Value::Array(items) => (items.iter().enumerate().filter(|(_, value)| nests(value)))
                .map(|(index, value)| ("", self.child(site, Step::Index(index), value)))
                .collect(),
            _ => Vec::new(),
        }
    }

    fn note_names(&self, index: &mut Index<'a>, site: Site) {
        let &SiteData { value, parent, resource, draft, .. } = self.data(site);
        if let Some(uri) = own_uri(value, draft).filter(|_| resource == site) {
            let outer = index.bases.get(&parent.map_or(site, |parent| self.resource(parent)));
            let base = join(outer.map_or(DEFAULT_BASE, String::as_str), uri);
            index.resources.entry(base.clone()).or_insert(site);
            index.bases.insert(site, base);
        }
        let text = |key| value[key].as_str();
        let in_id = |key| Some(text(key)?.split_once('#')?.1);
        let names = [text("$anchor"), text("$dynamicAnchor"), in_id("$id"), in_id("id")];
        for name in names.into_iter().flatten() {
            index.anchors.entry((resource, name)).or_insert(site);
        }
        let recursive = (value["$recursiveAnchor"] == true && resource == site).then_some("");
        for name in text("$dynamicAnchor").into_iter().chain(recursive) {
            index.dynamic_anchors.entry(resource).or_default().entry(name).or_insert(site);
        }
    }
}

pub(super) fn push_key(pointer: &mut String, key: &str) {
    pointer.push('/');
    if key.contains(['~', '/']) {
        pointer.push_str(&key.replace('~', "~0").replace('/', "~1"));
    } else {
        pointer.push_str(key);
    }
}

/// The base URI that a subschema gives itself.
fn own_uri(value: &Value, draft: Draft) -> Option<&str> {
    let id = value.get(if draft == Draft::Four { "id" } else { "$id" })?.as_str()?;
    let hidden = draft.ref_stands_alone() && value.get("$ref").is_some();
    id.split('#').next().filter(|uri| !uri.is_empty() && !hidden)
}

/// `reference` as seen from `base`, without a fragment. What is no URI stays a name of its own.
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
