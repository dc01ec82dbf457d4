//! The filters in their order, and which of them each API concerns.

use std::sync::Arc;

use super::filter::{Attached, Filter};
use crate::wire::{Api, RequestHead};

/// Some of the filters, by their places in the chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Places(u16);

impl Places {
    pub const ALL: Self = Self(u16::MAX);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn has(self, place: usize) -> bool {
        self.0 & (1 << place) != 0
    }

    pub fn add_if(&mut self, condition: bool, place: usize) {
        self.0 |= u16::from(condition) << place;
    }

    pub fn before(self, place: usize) -> Self {
        Self(self.0 & ((1 << place) - 1))
    }

    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let place = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(place)
        })
    }

    pub fn last_to_first(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let place = self.0.checked_ilog2()?;
            self.0 ^= 1 << place;
            Some(place as usize)
        })
    }
}

/// What the filters wanted when last asked. Each filter keeps its place while weir runs.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    filters: Vec<Arc<dyn Filter>>,
    /// These two are by API slot.
    wanting: [Places; Api::SLOTS],
    last_offered: [Option<i16>; Api::SLOTS],
    pub(super) wanting_open_connections: Places,
    pub(super) has_guard: bool,
}

impl Chain {
    pub fn new(filters: Vec<Arc<dyn Filter>>) -> Self {
        assert!(filters.len() <= u16::BITS as usize, "a chain has room for 16 filters");
        let those = |test: &dyn Fn(&dyn Filter) -> bool| {
            let mut places = Places::default();
            filters.iter().enumerate().for_each(|(place, it)| places.add_if(test(&**it), place));
            places
        };
        let last_offered = |api| {
            let lower = |last: i16, it: &Arc<dyn Filter>| {
                (!it.hides(api)).then(|| last.min(it.last_version(api)))
            };
            filters.iter().try_fold(i16::MAX, lower)
        };
        Self {
            wanting: std::array::from_fn(|slot| those(&|it| it.wants(Api::in_slot(slot)))),
            last_offered: std::array::from_fn(|slot| last_offered(Api::in_slot(slot))),
            wanting_open_connections: those(&|it| it.wants_open_connections()),
            has_guard: filters.iter().any(|it| it.is_guard()),
            filters,
        }
    }

    /// The same filters, with what they want now.
    pub(super) fn renewed(&self) -> Self {
        Self::new(self.filters.clone())
    }

    pub(super) fn wanting(&self, head: &RequestHead<'_>) -> Places {
        // No filter can read such a request, and it never reaches the broker.
        let is_too_new = head.api.version_cap().is_some_and(|cap| head.version > cap);
        if is_too_new { Places::default() } else { self.wanting[head.api.slot()] }
    }

    pub(super) fn last_offered(&self, api: Api) -> Option<i16> {
        self.last_offered[api.slot()]
    }
}

/// One connection's parts of the filters, by place. It is empty until a filter wants a request.
#[derive(Debug, Default)]
pub(super) struct Attachments(Vec<Option<Box<dyn Attached>>>);

impl Attachments {
    pub fn get_or_attach(
        &mut self,
        place: usize,
        chain: &Chain,
        attach: impl FnOnce(Arc<dyn Filter>) -> Box<dyn Attached>,
    ) -> &mut dyn Attached {
        if self.0.len() <= place {
            self.0.reserve_exact(place + 1 - self.0.len());
            self.0.resize_with(place + 1, || None);
        }
        &mut **self.0[place].get_or_insert_with(|| attach(chain.filters[place].clone()))
    }

    pub fn at(&self, place: usize) -> Option<&dyn Attached> {
        self.0.get(place)?.as_deref()
    }

    pub fn at_mut(&mut self, place: usize) -> Option<&mut (dyn Attached + 'static)> {
        self.0.get_mut(place)?.as_deref_mut()
    }

    pub fn among(&self, places: Places) -> impl Iterator<Item = &dyn Attached> {
        places.iter().map_while(|place| self.0.get(place)).filter_map(|part| part.as_deref())
    }

    /// With the place of each.
    pub fn among_mut(
        &mut self,
        places: Places,
    ) -> impl Iterator<Item = (usize, &mut Box<dyn Attached>)> {
        let parts = if places.is_empty() { &mut [] } else { &mut self.0[..] };
        let parts = parts.iter_mut().enumerate().filter(move |&(place, _)| places.has(place));
        parts.filter_map(|(place, part)| Some((place, part.as_mut()?)))
    }

    pub fn tell(&mut self, places: Places, mut tell: impl FnMut(&mut dyn Attached)) {
        for place in places.iter() {
            if let Some(part) = self.at_mut(place) {
                tell(part);
            }
        }
    }
}
