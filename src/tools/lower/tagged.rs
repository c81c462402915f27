//! The rules for arguments that are written one by one, each between its own markers.

use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{Arguments, Values};
use crate::grammar::front::tagged::{
    ByType, Entries, booleans_and_nulls, group_by_marker, marker_with_name,
};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{ExprId, Member, Rules};
use crate::tools::kinds::{Kinds, KindsByName};
use crate::tools::layout::{Notation, StringForm, TYPES, Tags};

/// The names that a model may make up where no marker comes before a name.
const KEYWORD: &str = r#"[^\s,()'"]+"#;

pub(super) fn lower(
    markers: &mut Markers<'_>,
    tags: &Tags,
    notation: &Notation,
    shapes: &[Arguments],
    warnings: &mut Vec<Warning>,
) -> Result<ExprId> {
    if tags.repeats_name() && shapes.iter().any(|shape| !shape.others.is_empty()) {
        let message = "this tool format writes each name twice, so the grammar leaves out \
                       arguments that the schema doesn't name";
        warnings.push(Warning::new(message, None));
    }
    let mut betweens = [Rules::EMPTY; TYPES.len()];
    for (between, marker) in betweens.iter_mut().zip(&tags.betweens) {
        *between = markers.exact(marker)?;
    }
    let mut lowering = TagLowering {
        before: markers.exact(&tags.before)?,
        betweens,
        after: markers.exact(&tags.after(""))?,
        separator: markers.exact(&tags.separator)?,
        names: names(markers, tags),
        raw_forms: raw_forms(markers, tags, notation)?,
        kinds: KindsByName::of(shapes, markers.rules, tags)?,
        tags,
        markers,
    };
    let shapes: Vec<_> = shapes
        .iter()
        .enumerate()
        .map(|(index, shape)| lowering.shape(index, shape))
        .collect::<Result<_>>()?;
    match markers.rules.alt(shapes) {
        Rules::NOTHING => {
            let message = "this tool format can't write any arguments that the schema allows";
            Err(Error::new(ErrorKind::Unsupported, message))
        }
        any => Ok(any),
    }
}

/// The names that their marker can end, and that can't be taken for the end of the arguments.
fn names(markers: &mut Markers<'_>, tags: &Tags) -> Rx {
    let mut names = markers.ending_at(&tags.name_end);
    for lead in [tags.before.clone(), [&*tags.separator, &tags.before].concat()] {
        for rest in tags.closings.iter().filter_map(|closing| closing.strip_prefix(&lead)) {
            if let Some(first) = rest.chars().next() {
                names = markers.not_starting_with(names, &first.to_string());
            }
        }
    }
    names
}

/// A way to write a string as it is.
struct RawForm {
    open: ExprId,
    close: ExprId,
    /// The strings that can be written so, and then read back.
    strings: Rx,
    is_bare: bool,
}

fn raw_forms(markers: &mut Markers<'_>, tags: &Tags, notation: &Notation) -> Result<Vec<RawForm>> {
    let opens = tags.strings.iter().flat_map(|form| match form {
        StringForm::Raw { open, .. } => vec![open.as_str()],
        StringForm::Quoted => notation.quotes(),
    });
    let opens: Vec<_> = opens.collect();
    let mut forms = Vec::new();
    for form in &tags.strings {
        let StringForm::Raw { open, close } = form else { continue };
        let mut strings = markers.ending_at_any(&tags.value_ends(close));
        // The parser goes by the longest opening that fits.
        for longer in opens.iter().filter_map(|other| other.strip_prefix(open)) {
            if !longer.is_empty() {
                strings = markers.not_starting_with(strings, longer);
            }
        }
        let is_bare = open.is_empty();
        let (open, close) = (markers.exact(open)?, markers.exact(close)?);
        forms.push(RawForm { open, close, strings, is_bare });
    }
    Ok(forms)
}

struct TagLowering<'a, 'b> {
    markers: &'a mut Markers<'b>,
    tags: &'a Tags,
    before: ExprId,
    betweens: ByType,
    /// Only for a format that doesn't repeat the name there.
    after: ExprId,
    separator: ExprId,
    names: Rx,
    raw_forms: Vec<RawForm>,
    kinds: KindsByName,
}

impl TagLowering<'_, '_> {
    fn shape(&mut self, index: usize, shape: &Arguments) -> Result<ExprId> {
        let mut members = Vec::new();
        for argument in &shape.declared {
            let name = &argument.name;
            self.markers.rules.spend(name.len())?;
            if !self.markers.rules.matches(self.names, name)? {
                let message =
                    format!("the argument {name:?} would be taken for a marker of this format");
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
            let after = self.tags.lower_after(self.markers, name, self.after)?;
            let literal = self.markers.rules.literal(name);
            let regexes = &mut self.markers.rules.regexes;
            let numerals =
                Vec::from_iter(self.kinds.numerals(index, name).map(|it| regexes.literal(it)));
            let reading = (self.kinds.in_shape(index, name), regexes.alt(&numerals));
            match self.entry(literal, &argument.values, reading, after)? {
                Rules::NOTHING if argument.required => return Ok(Rules::NOTHING),
                Rules::NOTHING => {}
                entry => members.push(Member { entry, required: argument.required }),
            }
        }
        let other = if self.tags.repeats_name() { Rules::NOTHING } else { self.others(shape)? };
        let (rules, separator) = (&mut *self.markers.rules, self.separator);
        let entries = Entries { members, other, separator, min: shape.min, max: shape.max };
        let may_be_empty = entries.may_be_empty();
        let some = entries.in_any_order(rules, false, Place::in_json(""));
        Ok(if may_be_empty { rules.optional(some) } else { some })
    }

    /// One argument that the schema doesn't name.
    fn others(&mut self, shape: &Arguments) -> Result<ExprId> {
        let mut others = Vec::new();
        for (names, values) in &shape.others {
            let Rules { regexes, fuel, .. } = &mut *self.markers.rules;
            let declared: Vec<_> =
                self.kinds.declared.keys().map(|name| regexes.literal(name)).collect();
            let (mut names, declared) =
                (regexes.and(&[*names, self.names]), regexes.alt(&declared));
            if self.tags.before.is_empty() {
                let keywords = regexes.parse(KEYWORD, fuel)?;
                names = regexes.and(&[names, keywords]);
            }
            let names = regexes.minus(names, declared);
            let name = self.markers.rules.text(names);
            others.push(self.entry(name, values, (self.kinds.others, Rx::NOTHING), self.after)?);
        }
        Ok(self.markers.rules.alt(others))
    }

    /// `numerals` are the texts that look like numbers, but are read as strings.
    fn entry(
        &mut self,
        name: ExprId,
        values: &Values,
        (kinds, numerals): (Kinds, Rx),
        after: ExprId,
    ) -> Result<ExprId> {
        let strings =
            self.strings(values, kinds.after(&self.tags.betweens[0], self.tags), numerals)?;
        let rules = &mut *self.markers.rules;
        let [booleans, nulls] =
            booleans_and_nulls(rules, &values.words, |word| kinds.spellings_of(word));
        let by_type = [strings, values.numbers, booleans, nulls, values.arrays, values.objects];
        let mut ways = Vec::new();
        for (first, value) in group_by_marker(rules, &self.tags.betweens, &by_type) {
            ways.push(rules.seq([self.betweens[first], value]));
        }
        let value = rules.alt(ways);
        Ok(rules.seq([self.before, name, value, after]))
    }

    fn strings(&mut self, values: &Values, kinds: Kinds, numerals: Rx) -> Result<ExprId> {
        let rules = &mut *self.markers.rules;
        let mut ways = Vec::new();
        for form in &self.raw_forms {
            let mut strings = rules.regexes.and(&[values.strings, form.strings]);
            let lookalikes = kinds.lookalikes();
            if form.is_bare && !lookalikes.is_empty() && strings != Rx::NOTHING {
                let lookalikes = rules.regexes.parse(&lookalikes, &mut rules.fuel)?;
                let lookalikes = rules.regexes.minus(lookalikes, numerals);
                strings = rules.regexes.minus(strings, lookalikes);
            }
            if !rules.is_empty(strings)? {
                let text = rules.text(strings);
                ways.push(rules.seq([form.open, text, form.close]));
            }
        }
        if self.tags.strings.contains(&StringForm::Quoted) {
            // A raw form may use the notation's own quote, but never JSON's.
            let is_alone = self.raw_forms.iter().all(|form| form.is_bare);
            ways.push(if is_alone { values.quoted_strings } else { values.json_strings });
        }
        Ok(rules.alt(ways))
    }
}

impl Tags {
    /// Matches what follows the value of `name`. That is `fixed`, unless the name is repeated.
    pub(super) fn lower_after(
        &self,
        markers: &mut Markers<'_>,
        name: &str,
        fixed: ExprId,
    ) -> Result<ExprId> {
        if self.repeats_name() {
            marker_with_name(markers, &self.after("{name}"), name)
        } else {
            Ok(fixed)
        }
    }
}
