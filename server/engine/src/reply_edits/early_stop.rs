//! Ends a reply once its code is complete.

use futures::StreamExt;
use kairo_index::language::Language;
use kairo_index::merge::list_defined_names;
use kairo_models::model::{Chunk, ChunkStream, StopReason};
use kairo_text::fence::find_blocks;

/// Ends the reply at the close of its first code block that defines something. What follows only explains it.
pub(super) fn end_after_code(reply: ChunkStream, language: Language) -> ChunkStream {
    end_when(reply, move |text| text.trim_end().ends_with("```") && ends_with_definitions(text, language))
}

/// Ends the reply once `is_enough` holds for its text.
pub(super) fn end_when(mut reply: ChunkStream, is_enough: impl Fn(&str) -> bool + Send + 'static) -> ChunkStream {
    let shortened = async_stream::try_stream! {
        let (mut text, mut is_complete) = (String::new(), false);
        while let Some(chunk) = reply.next().await.transpose()? {
            match &chunk {
                // A reply that ends by itself still reports its usage.
                Chunk::Text(delta) if is_complete && !delta.is_empty() => {
                    yield Chunk::Done(StopReason::Finished);
                    break;
                }
                Chunk::Text(delta) => {
                    text.push_str(delta);
                    is_complete |= is_enough(&text);
                }
                Chunk::Retry { .. } => (text, is_complete) = (String::new(), false),
                _ => {}
            }
            yield chunk;
        }
    };
    shortened.boxed()
}

fn ends_with_definitions(text: &str, language: Language) -> bool {
    let last_block = find_blocks(text, "").ok().and_then(|mut blocks| blocks.pop());
    last_block.is_some_and(|block| !list_defined_names(language, &block.code).is_empty())
}
