//! Turns the blocks of a user's message into a prompt.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Embedded};
use kairo_engine::Engine;
use kairo_engine::assist::wrap_in_fence;
use kairo_protocol::Prompt;
use kairo_protocol::message::Image;
use kairo_text::secrets::is_secret_file;
use url::Url;

use super::{Result, make_invalid_params_error};

/// A file link becomes a mention, which the engine reads subject to its policy. Embedded text is appended.
pub fn build_prompt(engine: &Engine, blocks: Vec<ContentBlock>) -> Result<Prompt> {
    let mut prompt = Prompt::default();
    let mut attached = String::new();
    for block in blocks {
        let block_text = match block {
            ContentBlock::Text(block) => block.text,
            ContentBlock::Image(image) => {
                prompt.images.push(Image { media_type: image.mime_type, base64: image.data });
                continue;
            }
            ContentBlock::ResourceLink(link) => match FileReference::from_uri(engine, &link.uri) {
                Some(file) => file.to_mention(),
                None => format!("[{}]({})", link.name, link.uri),
            },
            ContentBlock::Resource(embedded) => match embedded.resource {
                Embedded::TextResourceContents(resource) => match FileReference::from_uri(engine, &resource.uri) {
                    Some(file) if is_secret_file(&file.path) || engine.secrets().is_hidden(&file.path) => {
                        file.to_mention()
                    }
                    file => {
                        let name = file.map_or(resource.uri, |file| file.name + &file.line_suffix);
                        attached += &format!("\n\n{name}:\n{}", wrap_in_fence("", &resource.text));
                        name
                    }
                },
                Embedded::BlobResourceContents(blob) => {
                    let media_type = blob.mime_type.filter(|kind| kind.starts_with("image/"));
                    let media_type = media_type.ok_or_else(|| make_unsupported_content_error(&blob.uri))?;
                    prompt.images.push(Image { media_type, base64: blob.blob });
                    continue;
                }
                _ => return Err(make_unsupported_content_error("that attachment")),
            },
            _ => return Err(make_unsupported_content_error("audio")),
        };
        let is_word = |character: char| !character.is_whitespace();
        if prompt.text.ends_with(is_word)
            && block_text.starts_with(|first| is_word(first) && !".,;:!?)".contains(first))
        {
            prompt.text.push(' ');
        }
        prompt.text += &block_text;
    }
    prompt.text += &attached;
    Ok(prompt)
}

fn make_unsupported_content_error(description: &str) -> agent_client_protocol::Error {
    make_invalid_params_error(format!(
        "Kairo takes text and images, and cannot read {description}; send the message without it"
    ))
}

struct FileReference {
    path: PathBuf,
    name: String,
    /// Such as `:10-20`, or empty.
    line_suffix: String,
}

impl FileReference {
    fn from_uri(engine: &Engine, uri: &str) -> Option<Self> {
        let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
        let location = engine.workspace().resolve_path(url.to_file_path().ok()?).ok()?;
        // Editors write a range as `#L10:20`, `#L10-20` or `#L10-L20`.
        let range = url.fragment().filter(|fragment| fragment.starts_with('L')).unwrap_or_default();
        let numbers: Vec<u32> = range.split(['L', ':', '-']).filter_map(|number| number.parse().ok()).collect();
        let lines = match numbers[..] {
            [line] => format!(":{line}"),
            [first, last] => format!(":{first}-{last}"),
            _ => String::new(),
        };
        Some(Self { path: location.path, name: location.name, line_suffix: lines })
    }

    fn to_mention(&self) -> String {
        format!("@\"{}\"{}", self.name, self.line_suffix)
    }
}
