"""The row-wise part of Spark SQL, for `SQLTransformer`."""
