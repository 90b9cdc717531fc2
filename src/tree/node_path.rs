//! A node's path, in two parts so that siblings store the long part once.

use arcstr::ArcStr;
use smol_str::SmolStr;

use crate::model::path::name_start;

/// The default is the root's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodePath {
    /// Up to and with the last slash.
    pub(super) folder: ArcStr,
    /// Most are short enough to need no allocation.
    pub(super) name: SmolStr,
}

impl Default for NodePath {
    fn default() -> Self {
        Self { folder: arcstr::literal!("/"), name: SmolStr::default() }
    }
}

impl NodePath {
    /// `share` gives a copy of the folder's text.
    pub(super) fn new(path: &str, share: impl FnOnce(&str) -> ArcStr) -> Self {
        let (folder, name) = path.split_at(name_start(path));
        Self { folder: share(folder), name: name.into() }
    }

    /// The path is these two, joined.
    #[inline]
    pub(crate) fn parts(&self) -> [&str; 2] {
        [&self.folder, &self.name]
    }

    pub(crate) fn text(&self) -> String {
        self.parts().concat()
    }
}

impl PartialEq<str> for NodePath {
    #[inline]
    fn eq(&self, path: &str) -> bool {
        path.strip_suffix(self.name.as_str()) == Some(&self.folder)
    }
}
