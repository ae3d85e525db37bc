"""Text in any language: lines, spans, numbers, sentences, and the keys that compare them."""
