//! Converts the content blocks of a server's results, prompts and resources to what a model takes.

use kairo_protocol::message::Image;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_IMAGES: usize = 4;
/// The limit of the strictest provider, in Base64 characters.
const MAX_IMAGE_BYTES: usize = 5 << 20;

#[derive(Default)]
pub(super) struct Content {
    pub texts: Vec<String>,
    pub images: Vec<Image>,
}

impl Content {
    pub fn from_result(result: &CallToolResult) -> Self {
        let mut content = Self::default();
        result.content.iter().for_each(|block| content.add_block(block));
        // The specification asks a server to repeat structured content as text, and not all do.
        let is_repeated = |value: &Value| {
            let fields = value.as_object().filter(|fields| fields.len() == 1);
            let values = [Some(value), fields.and_then(|fields| fields.values().next())];
            let is_equal = |text: &String, value: &Value| {
                value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
            };
            content.texts.iter().any(|text| values.iter().flatten().any(|value| is_equal(text, value)))
        };
        let structured = result.structured_content.as_ref().filter(|value| !is_repeated(value));
        content.texts.extend(structured.map(Value::to_string));
        content
    }

    pub fn add_block(&mut self, block: &ContentBlock) {
        match block {
            ContentBlock::Text(text) => self.texts.push(text.text.clone()),
            ContentBlock::Image(image) => self.add_binary(&image.mime_type, &image.data),
            ContentBlock::ResourceLink(link) => self.texts.push(format!("[{}: {}]", link.name, link.uri)),
            ContentBlock::Resource(embedded) => self.add_resource(&embedded.resource),
            _ => self.add_binary("not text", ""),
        }
    }

    pub fn add_resource(&mut self, resource: &ResourceContents) {
        match resource {
            ResourceContents::TextResourceContents { uri, text, .. } => self.texts.push(format!("[{uri}]\n{text}")),
            ResourceContents::BlobResourceContents { mime_type: Some(media_type), blob, .. } => {
                self.add_binary(media_type, blob)
            }
            _ => self.add_binary("not text", ""),
        }
    }

    fn add_binary(&mut self, media_type: &str, base64: &str) {
        if IMAGE_TYPES.contains(&media_type) && self.images.len() < MAX_IMAGES && base64.len() <= MAX_IMAGE_BYTES {
            self.images.push(Image { media_type: media_type.to_owned(), base64: base64.to_owned() });
            self.texts.push(format!("[An image ({media_type}).]"));
        } else {
            self.texts.push(format!("[Binary content ({media_type}), which you cannot see.]"));
        }
    }
}
