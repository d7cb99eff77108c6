//! Puts the data, the styles and the scripts into one HTML file.

use base64::Engine;
use chrono::Utc;
use itertools::Itertools;
use serde_json::json;
use sha2::{Digest, Sha256};
use siltstone_core::{Diagnostic, secret};

use crate::timeline::Timeline;
use crate::{Site, entry, markdown};

const STYLES: &str = include_str!("../page/styles.css");

/// In the order in which they run. The last one starts the page.
const SCRIPTS: [&str; 8] = [
    include_str!("../page/vendor/dagre.min.js.LEGAL.txt"),
    include_str!("../page/vendor/dagre.min.js"),
    include_str!("../page/common.js"),
    include_str!("../page/sidebar.js"),
    include_str!("../page/lineage.js"),
    include_str!("../page/timeline.js"),
    include_str!("../page/details.js"),
    include_str!("../page/main.js"),
];

impl Site<'_> {
    /// The whole page.
    pub fn html(&self) -> Result<String, Diagnostic> {
        let data = json!({
            "project": self.manifest.project_name,
            "adapter": self.adapter,
            "generatedAt": Utc::now(),
            "overview": self.overview().map(markdown::to_html),
            "nodes": entry::entries(self),
            "run": self.last_run.map(|run| Timeline::of(run, self.manifest)).transpose()?,
        });
        // With no `<` in it, no text can end the element that holds it.
        let data = secret::scrub_json(&data).to_string().replace('<', "\\u003c");
        // A browser reads every line end as `\n` before it checks the hash.
        let script = SCRIPTS.iter().flat_map(|script| script.lines()).join("\n");
        let hash = base64::engine::general_purpose::STANDARD.encode(Sha256::digest(&script));
        Ok(format!(include_str!("../page/index.html"), styles = STYLES, data = data, script = script, hash = hash))
    }

    /// The project's own `__overview__` docs block.
    fn overview(&self) -> Option<&str> {
        let mut docs = self.manifest.docs.values();
        let overview = docs.find(|doc| doc.name == "__overview__" && doc.package_name == self.manifest.project_name);
        overview.map(|doc| doc.block_contents.as_str())
    }
}
