"""Unicode's code points, and the tokenizers of TensorFlow Text."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass

import numpy as np

from modelport.core.errors import Refusal, quoted
from modelport.ir import INT32, INT64, STRING, Builder, DataType, Val
from modelport.ops import assertion, gathering, normal_forms, strings, tokenizing, utf8
from modelport.ops.reduction import any_
from modelport.sources.tensorflow.handles import Table
from modelport.sources.tensorflow.interpreter import Interpreter, handle_op, op
from modelport.sources.tensorflow.ops.ragged import rows_and_columns, splits_of
from modelport.sources.tensorflow.ops.strings import CONTRIB, n_grams
from modelport.sources.tensorflow.values import bytes_of

# The patterns that match one character: a class, an escape, or a plain one.
_ONE = r"(?:\[(?:\\.|[^\]\\\[])+\]|\\[pPx]\{\w+\}|\\[dDsSwWnrt\W]|[^$()*+?\[\\^{|])"


@dataclass(frozen=True)
class SentencePieces:
    model: bytes


def _require_utf8(encoding: str) -> None:
    if encoding.upper().replace("-", "") != "UTF8":
        raise Refusal("ONNX strings are UTF-8")


@op("UnicodeDecode", "UnicodeDecodeWithOffsets", harmless=["errors"])
def decode(
    b: Builder,
    x: Val,
    *,
    input_encoding: str,
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    Tsplits: DataType = INT64,
) -> list[Val]:
    """Text that is not UTF-8 stops the run, whatever TensorFlow would put in its place."""
    _require_utf8(input_encoding)
    letters, counts = utf8.units(b, b.reshape(x, -1), in_bytes=False)
    numbers, sizes = utf8.code_points(b, letters)
    if replace_control_characters:
        numbers = b.Where(numbers < 0x20, replacement_char, numbers)
    splits, offsets = splits_of(b, counts), splits_of(b, sizes)
    origins = b.Gather(offsets, b.Gather(splits, rows_and_columns(b, splits)[0]))
    return [b.cast(splits, Tsplits), b.cast(numbers, INT32), offsets[:-1] - origins]


@op("UnicodeEncode")
def encode(
    b: Builder,
    numbers: Val,
    splits: Val,
    *,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
) -> Val:
    _require_utf8(output_encoding)
    numbers, splits = b.vector(numbers), b.vector(splits)
    is_surrogate = (numbers >= 0xD800) & (numbers < 0xE000)
    is_invalid = (numbers < 0) | (numbers > 0x10FFFF) | is_surrogate
    if errors == "strict":
        numbers = assertion.unless(b, any_(b, is_invalid, [0]), numbers)
    letters = utf8.from_code_points(b, b.Where(is_invalid, replacement_char, numbers))
    letters = b.Where(is_invalid, "", letters) if errors == "ignore" else letters
    return utf8.join_runs(b, letters, splits[:-1], splits[1:] - splits[:-1])


@op("CaseFoldUTF8")
def fold_case(b: Builder, x: Val) -> Val:
    return normal_forms.normalize(b, x, normal_forms.FOLDED)


@op("NormalizeUTF8")
def normalize(b: Builder, x: Val, *, normalization_form: str) -> Val:
    if normalization_form.upper() not in normal_forms.FORMS:
        raise Refusal(f"{quoted(normalization_form)} is no normal form")
    return normal_forms.normalize(b, x, normalization_form.upper())


@op("TFText>WhitespaceTokenizeWithOffsetsV2")
def split_at_whitespace(b: Builder, x: Val, config: Val) -> list[Val]:
    """The configuration has a bit for each code point."""
    bits = np.frombuffer(bytes_of(config.require_const("its configuration").item()), np.uint8)
    spaces = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
    listed, wide = (
        "".join(rf"\x{{{code:X}}}" for code in codes) for codes in (spaces, spaces[spaces > 0x7F])
    )
    texts = b.reshape(x, -1)
    # TensorFlow Text leaves the first bytes of a wide space on the token before it.
    is_broken = b.RegexFullMatch(texts, pattern=f"(?s).*[^{listed}][{wide}].*")
    texts = assertion.unless(b, any_(b, is_broken, [0]), texts)
    tokens, counts, starts, ends = tokenizing.split_at(b, texts, f"[{listed}]")
    return [tokens, splits_of(b, counts), b.cast(starts, INT32), b.cast(ends, INT32)]


@op("RegexSplitWithOffsets")
def split_by_pattern(b: Builder, x: Val, delimiter: Val, kept: Val) -> list[Val]:
    pattern, keeping = (
        re.sub(r"^\((.*)\)$", r"\1", text.require_const("its pattern").item())
        for text in (delimiter, kept)
    )
    # A run of characters may stand for single ones only if it is never kept as a token.
    run = rf"{_ONE}\+" if not keeping else r"\\s\+"
    if not re.fullmatch(rf"(?:{run}|{_ONE})(?:\|(?:{run}|{_ONE}))*", pattern) or not re.fullmatch(
        rf"(?:{_ONE}(?:\|{_ONE})*)?", keeping
    ):
        raise Refusal("only patterns that list single characters are supported, as BERT's do")
    texts = b.reshape(x, -1)
    if keeping and r"\s+" in pattern:
        keeps_space = any_(b, b.RegexFullMatch([*" \t\n\f\r"], pattern=keeping), [0])
        texts = assertion.unless(b, keeps_space, texts)
    tokens, counts, starts, ends = tokenizing.split_at(b, texts, pattern, keeping)
    return [tokens, starts, ends, splits_of(b, counts)]


@handle_op("WordpieceTokenizeWithOffsets")
def word_pieces(
    b: Builder,
    x: Val,
    table: Table,
    *,
    suffix_indicator: str,
    max_bytes_per_word: int,
    use_unknown_token: bool,
    unknown_token: str,
    max_chars_per_token: int = 0,
    split_unknown_characters: bool = False,
    output_row_partition_type: str = "row_lengths",
    graph: Interpreter,
) -> list[Val]:
    if split_unknown_characters:
        raise Refusal("split_unknown_characters is not supported")
    keys, numbers = graph.resources.table(table.name, STRING, INT64)
    words, vocabulary = b.reshape(x, -1), keys[numbers != -1]
    pieces, counts, starts, ends = tokenizing.word_pieces(
        b,
        words,
        vocabulary,
        suffix_indicator,
        max_chars_per_token if max_chars_per_token > 0 else max(map(len, vocabulary), default=0),
        unknown=b.full(b.shape(words), unknown_token) if use_unknown_token else words,
        skip=utf8.length(b, words, in_bytes=True) > max_bytes_per_word,
    )
    rows = counts if output_row_partition_type == "row_lengths" else splits_of(b, counts)
    return [pieces, rows, starts, ends]


@op("TFText>NgramsStringJoin", harmless=["RAGGED_RANK"])
def join_neighbours(
    b: Builder, words: Val, *nested: Val, width: int, axis: int, string_separator: str
) -> list[Val]:
    if axis != -1:
        raise Refusal("only the last axis is supported")
    if not nested or words.rank > 1:
        count = b.Max(b.dim(words, -1) - (width - 1), 0)
        parts = [b.slice(words, start, count + start, -1) for start in range(width)]
        return [strings.join(b, parts, string_separator), *nested]
    grams, splits = n_grams(b, words, nested[-1], separator=string_separator, ngram_widths=[width])
    return [grams, *nested[:-1], splits]


@op("TFText>RoundRobinTrim")
def trim_in_turns(b: Builder, limit: Val, *inputs: Val, N: int) -> list[Val]:
    """The segments of a row take turns to keep a token, up to the limit of all together."""
    values, bounds = inputs[:N], list(map(b.vector, inputs[N:]))
    lengths = b.stack([splits[1:] - splits[:-1] for splits in bounds], 1)
    kept_values, kept_splits = [], []
    for index, (x, splits) in enumerate(zip(values, bounds, strict=True)):
        rows, columns = rows_and_columns(b, splits)
        turns = columns[:, None] + (np.arange(N) < index).astype(np.int64)
        earlier = b.ReduceSum(b.Min(b.Gather(lengths, rows), turns), [1], keepdims=0)
        is_kept = earlier < b.vector(limit)
        kept_values.append(b.Gather(x, gathering.true_places(b, is_kept)))
        kept_splits.append(b.Gather(splits_of(b, b.cast(is_kept, INT64)), splits))
    return [*kept_values, *(b.cast(splits, inputs[N].dtype) for splits in kept_splits)]


@op("SentencepieceOp", harmless=("container", "shared_name", "use_node_name_sharing"))
def sentence_model(b: Builder, *, model: str = "") -> SentencePieces:
    return SentencePieces(bytes_of(model))


@handle_op("SentencepieceTokenizeOp")
def sentence_pieces(
    b: Builder,
    handle: SentencePieces | Table,
    x: Val,
    candidates: Val,
    alpha: Val,
    add_start: Val,
    add_end: Val,
    reverse: Val,
    *,
    out_type: DataType = INT32,
    return_nbest: bool = False,
    Tsplits: DataType = INT64,
    graph: Interpreter,
) -> list[Val]:
    if not isinstance(handle, SentencePieces):
        raise Refusal("a live tokenizer does not show its model. Convert the SavedModel instead")
    if out_type != INT32 or return_nbest or set(candidates.ints("nbest_size")) - {0, 1}:
        raise Refusal("only the numbers of the one best split are supported")
    texts = b.reshape(x, -1)
    has_nul = any_(b, b.RegexFullMatch(texts, pattern=r"\C*\x00\C*"), [0])  # its kernel stops there
    numbers, splits = b.node(
        "SentencepieceTokenizer",
        assertion.unless(b, has_nul, texts),
        np.zeros(1, np.int64),
        np.zeros(1, np.float32),
        *(b.reshape(flag, 1) for flag in (add_start, add_end, reverse)),
        outputs=2,
        domain=graph.require_extra(CONTRIB),
        model=base64.b64encode(handle.model).decode(),
    )
    return [b.declare(numbers, INT32, [None]), b.cast(b.declare(splits, INT64, [None]), Tsplits)]
