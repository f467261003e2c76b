"""The fields of TensorFlow's protobuf messages that the reader uses."""

from __future__ import annotations

from modelport.formats.protobuf import message_classes

_TYPES = (
    "INVALID FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 "
    "BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2 "
    "FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ INT4 UINT4 INT2 UINT2 "
    "FLOAT4_E2M1FN"
)
TYPE_NAMES = dict(enumerate(_TYPES.split()))
REFERENCE = 100  # added to a type's number for TensorFlow 1's mutable tensors

_MESSAGES = {
    "Dim": "1 size int64, 2 name string",
    "TensorShape": "2 dim Dim*, 3 unknown_rank bool",
    "Tensor": "1 dtype DataType, 2 tensor_shape TensorShape, 3 version_number int32, "
    "4 tensor_content bytes, 5 float_val float*, 6 double_val double*, 7 int_val int32*, "
    "8 string_val bytes*, 9 scomplex_val float*, 10 int64_val int64*, 11 bool_val bool*, "
    "12 dcomplex_val double*, 13 half_val int32*, 16 uint32_val uint32*, 17 uint64_val uint64*",
    "ListValue": "2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, "
    "7 shape TensorShape*, 8 tensor Tensor*, 9 func NameAttrList*",
    "AttrValue": "1 list ListValue|value, 2 s bytes|value, 3 i int64|value, 4 f float|value, "
    "5 b bool|value, 6 type DataType|value, 7 shape TensorShape|value, 8 tensor Tensor|value, "
    "9 placeholder string|value, 10 func NameAttrList|value",
    "NameAttrList": "1 name string, 2 attr {string:AttrValue}",
    "NodeDef": "1 name string, 2 op string, 3 input string*, 4 device string, "
    "5 attr {string:AttrValue}",
    "ArgDef": "1 name string, 3 type DataType, 4 type_attr string, 5 number_attr string, "
    "6 type_list_attr string",
    "AttrDef": "1 name string, 3 default_value AttrValue",
    "OpDef": "1 name string, 2 input_arg ArgDef*, 3 output_arg ArgDef*, 4 attr AttrDef*",
    "OpList": "1 op OpDef*",
    "FunctionDef": "1 signature OpDef, 3 node_def NodeDef*, 4 ret {string:string}, "
    "6 control_ret {string:string}",
    "FunctionDefLibrary": "1 function FunctionDef*",
    "VersionDef": "1 producer int32",
    "GraphDef": "1 node NodeDef*, 2 library FunctionDefLibrary, 4 versions VersionDef",
    "CooSparse": "1 values_tensor_name string, 2 indices_tensor_name string, "
    "3 dense_shape_tensor_name string",
    "CompositeTensor": "2 components TensorInfo*",
    "TensorInfo": "1 name string|encoding, 4 coo_sparse CooSparse|encoding, "
    "5 composite_tensor CompositeTensor|encoding, 2 dtype DataType, 3 tensor_shape TensorShape",
    "SignatureDef": "1 inputs {string:TensorInfo}, 2 outputs {string:TensorInfo}",
    "AssetFileDef": "1 tensor_info TensorInfo, 2 filename string",
    "NodeList": "1 value string*",
    "BytesList": "1 value bytes*",
    "Any": "1 type_url string, 2 value bytes",
    "AnyList": "1 value Any*",
    "CollectionDef": "1 node_list NodeList, 2 bytes_list BytesList, 5 any_list AnyList",
    "VariableDef": "1 variable_name string",
    "SavedVariable": "3 trainable bool, 6 name string",
    "ObjectReference": "1 node_id int32, 2 local_name string",
    "SavedObject": "1 children ObjectReference*, 7 variable SavedVariable",
    "SavedObjectGraph": "1 nodes SavedObject*",
    "MetaInfoDef": "2 stripped_op_list OpList, 4 tags string*, 5 tensorflow_version string",
    "SaverDef": "1 filename_tensor_name string, 3 restore_op_name string",
    "MetaGraphDef": "1 meta_info_def MetaInfoDef, 2 graph_def GraphDef, 3 saver_def SaverDef, "
    "4 collection_def {string:CollectionDef}, 5 signature_def {string:SignatureDef}, "
    "6 asset_file_def AssetFileDef*, 7 object_graph_def SavedObjectGraph",
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs MetaGraphDef*",
    "Extent": "1 start int64, 2 length int64",
    "TensorSlice": "1 extent Extent*",
    "BundleHeader": "1 num_shards int32, 2 endianness int32",
    "BundleEntry": "1 dtype DataType, 2 shape TensorShape, 3 shard_id int32, 4 offset int64, "
    "5 size int64, 6 crc32c fixed32, 7 slices TensorSlice*",
    "CheckpointState": "1 model_checkpoint_path string",
}
_DATA_TYPE = {f"DT_{name}": number for number, name in TYPE_NAMES.items()} | {
    f"DT_{name}_REF": number + REFERENCE for number, name in TYPE_NAMES.items() if number
}
_classes = message_classes("modelport.tensorflow", _MESSAGES, {"DataType": _DATA_TYPE})

AssetFileDef = _classes["AssetFileDef"]
BundleEntry = _classes["BundleEntry"]
BundleHeader = _classes["BundleHeader"]
CheckpointState = _classes["CheckpointState"]
GraphDef = _classes["GraphDef"]
MetaGraphDef = _classes["MetaGraphDef"]
NodeDef = _classes["NodeDef"]
OpDef = _classes["OpDef"]
SavedModel = _classes["SavedModel"]
VariableDef = _classes["VariableDef"]
