"""The fields of an ML Program."""

MESSAGES = {
    "Program": "1 version int64, 2 functions {string:Function}, 3 docString string, "
    "4 attributes {string:Value}",
    "Function": "1 inputs NamedValueType*, 2 opset string, "
    "3 block_specializations {string:Block}, 4 attributes {string:Value}",
    "NamedValueType": "1 name string, 2 type ValueType",
    "ValueType": "1 tensorType TensorType|kind, 2 listType ListType|kind, "
    "3 tupleType TupleType|kind, 4 dictionaryType DictionaryType|kind, "
    "5 stateType StateType|kind",
    "TensorType": "1 dataType DataType, 2 rank int64, 3 dimensions Dimension*, "
    "4 attributes {string:Value}",
    "Dimension": "1 constant ConstantDimension|kind, 2 unknown UnknownDimension|kind",
    "ConstantDimension": "1 size uint64",
    "UnknownDimension": "1 variadic bool",
    "Value": "1 docString string, 2 type ValueType, 3 immediateValue ImmediateValue|kind, "
    "5 blobFileValue BlobFileValue|kind",
    "ImmediateValue": "1 tensor TensorValue|kind, 2 tuple TupleValue|kind, "
    "3 list TupleValue|kind, 4 dictionary DictionaryValue|kind",
    "TensorValue": "1 floats RepeatedFloats|kind, 2 ints RepeatedInts|kind, "
    "3 bools RepeatedBools|kind, 4 strings RepeatedStrings|kind, "
    "5 longInts RepeatedLongInts|kind, 6 doubles DenseVector|kind, 7 bytes RepeatedBytes|kind",
    "RepeatedFloats": "1 values bytes*",
    "RepeatedInts": "1 values int32*",
    "RepeatedBools": "1 values bool*",
    "RepeatedStrings": "1 values string*",
    "RepeatedLongInts": "1 values int64*",
    "RepeatedBytes": "1 values bytes",
    "TupleValue": "1 values Value*",
    "DictionaryValue": "1 values KeyValuePair*",
    "KeyValuePair": "1 key Value, 2 value Value",
    "BlobFileValue": "1 fileName string, 2 offset uint64",
    "ListType": "1 type ValueType, 2 length Dimension",
    "TupleType": "1 types ValueType*",
    "DictionaryType": "1 keyType ValueType, 2 valueType ValueType",
    "StateType": "1 wrappedType ValueType",
    "Block": "1 inputs NamedValueType*, 2 outputs string*, 3 operations Operation*, "
    "4 attributes {string:Value}",
    "Operation": "1 type string, 2 inputs {string:Argument}, 3 outputs NamedValueType*, "
    "4 blocks Block*, 5 attributes {string:Value}",
    "Argument": "1 arguments Binding*",
    "Binding": "1 name string|kind, 2 value Value|kind",
}
