//! The keywords that apply other schemas to the same value.

use indexmap::IndexSet;

use super::phrases::either;
use super::{AT_THE_END, Check, Checked, Checker, Fault};
use crate::grammar::front::schema::algebra::Step;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::front::schema::read::references::REFERENCES;

impl<'a> Checker<'a> {
    pub(super) fn applicators(&mut self, check: &mut Check<'a, '_>) -> Step<()> {
        let mut sources = self.algebra.list(&check.schema, Keyword::AllOf)?;
        for keyword in REFERENCES {
            sources.extend(self.algebra.follow(&check.schema, keyword)?);
        }
        if let Some(condition) = self.algebra.inner(&check.schema, Keyword::If)? {
            let found = self.apply(condition, check.value, check.open)?;
            let holds = found.faults.is_empty();
            check.found.evaluated.extend(found.evaluated.into_iter().filter(|_| holds));
            sources.extend(
                self.algebra
                    .inner(&check.schema, if holds { Keyword::Then } else { Keyword::Else })?,
            );
        }
        for source in sources {
            let found = self.apply(source, check.value, check.open)?;
            check.found.extend(found);
        }
        self.choice(check, Keyword::AnyOf)?;
        self.choice(check, Keyword::OneOf)?;
        if let Some(source) =
            self.algebra.inner(&check.schema, Keyword::Not)?.filter(|_| check.is_whole())
            && self.apply(source, check.value, check.open)?.faults.is_empty()
        {
            self.refuse_plainly(check, Keyword::Not, AT_THE_END);
        }
        Ok(())
    }

    fn choice(&mut self, check: &mut Check<'a, '_>, keyword: Keyword) -> Step<()> {
        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        for (index, source) in self.algebra.list(&check.schema, keyword)?.into_iter().enumerate() {
            let found = self.apply(source, check.value, check.open)?;
            if found.faults.is_empty() {
                passed.push(index);
                check.found.extend(found);
            } else {
                failed.push(found);
            }
        }
        match passed[..] {
            [] => self.blame_closest(check, keyword, failed),
            [first, second, ..] if keyword == Keyword::OneOf && check.is_whole() => {
                let message = format!(
                    "matches branches {first} and {second} of oneOf, which allows only one"
                );
                self.refuse(check, keyword, AT_THE_END, message);
            }
            _ => {}
        }
        Ok(())
    }

    /// The value fails every branch. The one that was meant is likely the one that it follows the furthest.
    fn blame_closest(
        &mut self,
        check: &mut Check<'a, '_>,
        keyword: Keyword,
        failed: Vec<Checked<'a>>,
    ) {
        let firsts = Vec::from_iter(
            failed.iter().filter_map(|it| it.faults.iter().min_by_key(|it| &it.order)),
        );
        let Some(furthest) = firsts.iter().map(|it| &it.order).max() else { return };
        let (indexes, tied): (Vec<usize>, Vec<&Fault>) =
            firsts.iter().copied().enumerate().filter(|(_, it)| it.order == *furthest).unzip();
        // Such as the tags of a union, or a string and `null`.
        if tied.len() > 1
            && tied.iter().all(|it| !it.allowed.is_empty() && it.pointer == tied[0].pointer)
        {
            let allowed =
                IndexSet::<_>::from_iter(tied.iter().flat_map(|it| it.allowed.iter().cloned()));
            let allowed = Vec::from_iter(allowed);
            let what = if tied.iter().all(|it| it.keyword == "type") { "of the type " } else { "" };
            self.refuse(
                check,
                keyword,
                None,
                format!("not {what}{}, as {} demands", either(&allowed), keyword.name()),
            );
            if let Some(fault) = check.found.faults.last_mut() {
                (fault.pointer, fault.order, fault.allowed) =
                    (tied[0].pointer.clone(), furthest.clone(), allowed);
            }
            return;
        }
        let closest = indexes.into_iter().min_by_key(|&index| failed[index].faults.len());
        failed
            .into_iter()
            .nth(closest.unwrap_or(0))
            .into_iter()
            .for_each(|it| check.found.extend(it));
    }
}
