"""For `update_registered_converter`."""  # noqa: N999

from modelport.compat.registered import built_in

convert_xgboost = built_in
