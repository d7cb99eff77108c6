//! Turns a description into HTML that can run nothing and loads nothing from elsewhere.

use pulldown_cmark::{CowStr, Event, Options, Parser, Tag, TagEnd, html};
use siltstone_core::secret;

/// HTML in the text is shown as text, except for `<br>`, which tables need, and comments.
pub(crate) fn to_html(markdown: &str) -> String {
    let markdown = secret::scrub(markdown);
    let mut ends = Vec::new();
    let events = Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = events.filter_map(|event| match event {
        Event::InlineHtml(tag) if ["<br>", "<br/>", "<br />"].contains(&&*tag) => Some(Event::HardBreak),
        Event::Html(tag) | Event::InlineHtml(tag) if is_comment(tag.trim()) => None,
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::Paragraph)),
        Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. })) => {
            let tag = harmless(tag);
            ends.push(tag.as_ref().map(Tag::to_end));
            tag.map(Event::Start)
        }
        Event::End(TagEnd::Link | TagEnd::Image) => ends.pop().flatten().map(Event::End),
        other => Some(other),
    });
    let mut out = String::new();
    html::push_html(&mut out, events);
    out
}

fn is_comment(tag: &str) -> bool {
    tag.starts_with("<!--") && tag.ends_with("-->")
}

/// An image on another server becomes a link to it. A link of any unusual scheme leaves only its text.
fn harmless(tag: Tag) -> Option<Tag> {
    match tag {
        Tag::Image { ref dest_url, .. } if is_relative(dest_url) => Some(tag),
        Tag::Image { link_type, dest_url, title, id } | Tag::Link { link_type, dest_url, title, id } => {
            (is_relative(&dest_url) || is_web(&dest_url)).then_some(Tag::Link { link_type, dest_url, title, id })
        }
        _ => None,
    }
}

fn is_relative(url: &CowStr) -> bool {
    let first_part = url.split(['/', '?', '#']).next().unwrap_or_default();
    !first_part.contains(':') && !url.starts_with("//")
}

fn is_web(url: &CowStr) -> bool {
    url.split_once(':').is_some_and(|(scheme, _)| ["http", "https", "mailto"].contains(&&*scheme.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::to_html;

    #[test]
    fn markdown_is_rendered_and_nothing_in_it_can_run() {
        for (markdown, html) in [
            ("**a**<br>b<!-- c -->", "<p><strong>a</strong><br />\nb</p>"),
            ("<script>x()</script>", "<p>&lt;script&gt;x()&lt;/script&gt;</p>"),
            ("a <img src=x onerror=y()>", "<p>a &lt;img src=x onerror=y()&gt;</p>"),
            ("[a](JavaScript:x()) [b](java&#9;script:x()) ![c](data:text/html,x)", "<p>a b c</p>"),
            ("[a](https://example.com)", "<p><a href=\"https://example.com\">a</a></p>"),
            ("![a](https://example.com/a.png)", "<p><a href=\"https://example.com/a.png\">a</a></p>"),
            ("![a](assets/a.png)", "<p><img src=\"assets/a.png\" alt=\"a\" /></p>"),
        ] {
            assert_eq!(to_html(markdown).trim(), html);
        }
    }
}
