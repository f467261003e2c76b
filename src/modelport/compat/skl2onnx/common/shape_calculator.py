"""For `update_registered_converter`. Shapes are inferred here, so nothing calls these."""

from modelport.compat.registered import built_in

calculate_linear_classifier_output_shapes = calculate_linear_regressor_output_shapes = built_in
