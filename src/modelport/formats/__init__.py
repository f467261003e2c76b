"""Protobuf and FlatBuffers schemas, stated as tables of fields."""
