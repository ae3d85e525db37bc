"""This package prepares text for a model, and checks and mends what the model writes.

Its modules share these words. The examples are for the line `Hi {name}. Open <b>it</b>.`

- A *span* is a piece of a line that is not prose, and must come through translation unchanged.
  Here they are `{name}`, `<b>` and `</b>`. `text/finding.py` finds them.
- A *mark* is one private-use character that takes a span's place while the line is worked on. A
  *marked* text has marks instead of spans. `Protected` knows the *item* behind each mark: its kind
  and its text.
- The *form* of a mark is the text that replaces the mark in the model's input: a stand-in, the
  span itself or the letter X. A mark with an empty form is *hidden* from the model. (A *plural
  form* is something else: one of the wordings that a language has for different numbers.)
- A *stand-in* is a reserved token, which a model learns in training to copy to the right place.
- A *sentence* is a part of a line that the model translates in one go. It is a real sentence, or a
  part of one that is too long for the model.
- A *draft* is the model's output for one sentence, with marks in the place of the forms. It also
  lists what the model has lost.
- A *pin* is a glossary's term or a quantity, with the translation that it must get. It is shown to
  the model as prose, and becomes a span only if the model's own translation will not do.

`translator.py` takes each line through these steps:

1. `preparation.py` cuts the line into sentences, and `stand_ins.py` chooses the forms.
2. The model translates each sentence, and `drafts.py` checks its output.
3. `second_try.py` has the model translate again where something is lost.
4. `placing.py` puts the hidden marks into the drafts, by the links of `alignment.py`.
5. `assembly.py` joins the drafts into one line, and turns the marks back into text.
6. `translations.py` adds the warnings.

Training prepares its pairs with `stand_ins.py` too, so that a model learns what it will be shown.
"""
