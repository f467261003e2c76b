"""The fields of a prototxt: those of BVLC Caffe, of the SSD fork, and of a few common layers.

Only text is parsed with this table, so field numbers, which forks reuse, play no part. Defaults
stand in the signatures of the layers' functions.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from modelport.formats.protobuf import message_classes

_DATA = "string source mean_file; float scale; bool mirror; uint32 batch_size crop_size"
_FILLERS = "Filler weight_filler bias_filler"
_AFFINE = "float scale shift"

# A layer's `NAME_param`. Each group is a type and its fields; `*` marks a repeated one.
PARAMS = {
    "accuracy": "uint32 top_k; int32 axis ignore_label",
    "annotated_data": "BatchSampler batch_sampler*; string label_map_file; Annotation anno_type",
    "argmax": "bool out_max_val; uint32 top_k; int32 axis",
    "axpy": "",
    "batch_norm": "bool use_global_stats; float moving_average_fraction eps",
    "bias": "int32 axis num_axes; Filler filler",
    "clip": "float min max",
    "concat": "int32 axis; uint32 concat_dim",
    "contrastive_loss": "float margin; bool legacy_version",
    "convolution": "uint32 num_output group pad* kernel_size* stride* dilation* pad_h pad_w "
    "kernel_h kernel_w stride_h stride_w; bool bias_term force_nd_im2col; int32 axis; "
    f"Engine engine; {_FILLERS}",
    "crop": "int32 axis; uint32 offset*",
    "data": f"{_DATA}; uint32 rand_skip prefetch; Backend backend; bool force_encoded_color",
    "detection_evaluate": "uint32 num_classes background_label_id; float overlap_threshold; "
    "bool evaluate_difficult_gt; string name_size_file; Resize resize_param",
    "detection_output": "uint32 num_classes; int32 background_label_id keep_top_k; "
    "bool share_location variance_encoded_in_target visualize clip; Suppression nms_param; "
    "SaveOutput save_output_param; CodeType code_type; string save_file; "
    "float confidence_threshold visualize_threshold",
    "dropout": "float dropout_ratio",
    "dummy_data": "Filler data_filler*; Shape shape*; uint32 num* channels* height* width*",
    "eltwise": "EltwiseOp operation; float coeff*; bool stable_prod_grad",
    "elu": "float alpha",
    "embed": f"uint32 num_output input_dim; bool bias_term; {_FILLERS}",
    "exp": f"{_AFFINE} base",
    "flatten": "int32 axis end_axis",
    "hdf5_data": "string source; uint32 batch_size; bool shuffle",
    "hdf5_output": "string file_name",
    "hinge_loss": "Norm norm",
    "image_data": f"{_DATA} rand_skip new_height new_width; bool shuffle is_color; "
    "string root_folder",
    "infogain_loss": "string source; int32 axis",
    "inner_product": f"uint32 num_output; bool bias_term transpose; int32 axis; {_FILLERS}",
    "input": "Shape shape*",
    "log": f"{_AFFINE} base",
    "loss": "int32 ignore_label; Normalization normalization; bool normalize",
    "lrn": "uint32 local_size; float alpha beta k; Region norm_region; Engine engine",
    "memory_data": "uint32 batch_size channels height width",
    "multibox_loss": "LocLoss loc_loss_type; ConfLoss conf_loss_type; Match match_type; "
    "float loc_weight overlap_threshold neg_pos_ratio neg_overlap; CodeType code_type; "
    "uint32 num_classes background_label_id; Mining mining_type; Suppression nms_param; "
    "int32 sample_size; bool share_location use_prior_for_matching use_difficult_gt "
    "do_neg_mining encode_variance_in_target map_object_to_agnostic ignore_cross_boundary_bbox "
    "bp_inside use_prior_for_nms",
    "mvn": "bool normalize_variance across_channels; float eps",
    "norm": "bool across_spatial channel_shared; Filler scale_filler; float eps",
    "parameter": "Shape shape",
    "permute": "uint32 order*",
    "pooling": "Pool pool; uint32 pad pad_h pad_w kernel_size kernel_h kernel_w stride stride_h "
    "stride_w; Engine engine; bool global_pooling ceil_mode; Rounding round_mode",
    "power": f"{_AFFINE} power",
    "prelu": "Filler filler; bool channel_shared",
    "prior_box": "float min_size* max_size* aspect_ratio* variance* step step_h step_w offset; "
    "bool flip clip; uint32 img_size img_h img_w",
    "python": "string module layer param_str; bool share_in_parallel",
    "recurrent": f"uint32 num_output; bool debug_info expose_hidden; {_FILLERS}",
    "reduction": "ReductionOp operation; int32 axis; float coeff",
    "relu": "float negative_slope; Engine engine",
    "relu6": "float negative_slope",
    "reshape": "Shape shape; int32 axis num_axes",
    "roi_pooling": "uint32 pooled_h pooled_w; float spatial_scale",
    "scale": "int32 axis num_axes; bool bias_term; Filler filler bias_filler",
    "select": "int32 axis; uint32 slice_point*",
    "shuffle_channel": "uint32 group",
    "sigmoid": "Engine engine",
    "slice": "int32 axis; uint32 slice_point* slice_dim",
    "softmax": "int32 axis; Engine engine",
    "spp": "uint32 pyramid_height; Pool pool; Engine engine",
    "swish": "float beta",
    "tanh": "Engine engine",
    "threshold": "float threshold",
    "tile": "int32 axis tiles",
    "transform": "float scale mean_value*; bool mirror force_color force_gray; string mean_file; "
    "uint32 crop_size crop_h crop_w; Resize resize_param; Noise noise_param; "
    "Distortion distort_param; Expansion expand_param; EmitConstraint emit_constraint",
    "upsample": "uint32 scale scale_h scale_w upsample_h upsample_w; bool pad_out_h pad_out_w",
    "video_data": "Video video_type; int32 device_id; string video_file; uint32 skip_frames",
    "window_data": f"{_DATA} context_pad; float fg_threshold bg_threshold fg_fraction; "
    "string crop_mode root_folder; bool cache_images",
}
_COMMON = "string name bottom* top*; float loss_weight*; Blob blobs*; Rule include* exclude*; " + (
    "; ".join(f"P_{name} {name}_param" for name in PARAMS)
)
_MESSAGES = {
    "Net": "string name input*; Shape input_shape*; int32 input_dim*; State state; "
    "bool force_backward debug_info; Layer layer*; V1Layer layers*",
    "Layer": f"string type; Phase phase; ParamSpec param*; bool propagate_down*; {_COMMON}",
    "V1Layer": "V1Type type; string param*; Sharing blob_share_mode*; "
    f"float blobs_lr* weight_decay*; {_COMMON}",
    "Shape": "int64 dim*",
    "Blob": "Shape shape; float data* diff*; double double_data* double_diff*; "
    "int32 num channels height width",
    "Filler": "string type; float value min max mean std; int32 sparse; Fan variance_norm",
    "State": "Phase phase; int32 level; string stage*",
    "Rule": "Phase phase; int32 min_level max_level; string stage* not_stage*",
    "ParamSpec": "string name; Sharing share_mode; float lr_mult decay_mult",
    "Suppression": "float nms_threshold eta; int32 top_k",
    "SaveOutput": "string output_directory output_name_prefix output_format label_map_file "
    "name_size_file; uint32 num_test_image; Resize resize_param",
    "Resize": "float prob pad_value*; ResizeMode resize_mode; PadMode pad_mode; "
    "uint32 height width height_scale width_scale; Interpolation interp_mode*",
    "Noise": "float prob jpeg; SaltPepper saltpepper_param; bool hist_eq inverse decolorize "
    "gauss_blur posterize erode saltpepper clahe convert_to_hsv convert_to_lab",
    "SaltPepper": "float fraction value*",
    "Distortion": "float brightness_prob brightness_delta contrast_prob contrast_lower "
    "contrast_upper hue_prob hue_delta saturation_prob saturation_lower saturation_upper "
    "random_order_prob",
    "Expansion": "float prob max_expand_ratio",
    "EmitConstraint": "Emit emit_type; float emit_overlap",
    "BatchSampler": "bool use_original_image; Sampler sampler; Constraint sample_constraint; "
    "uint32 max_sample max_trials",
    "Sampler": "float min_scale max_scale min_aspect_ratio max_aspect_ratio",
    "Constraint": "float min_jaccard_overlap max_jaccard_overlap min_sample_coverage "
    "max_sample_coverage min_object_coverage max_object_coverage",
    **{f"P_{name}": fields for name, fields in PARAMS.items()},
}
# Text may give an enum by its number, so these are in Caffe's order. `-` skips a number.
_ENUMS = {
    "Annotation": "BBOX",
    "Backend": "LEVELDB LMDB",
    "CodeType": "- CORNER CENTER_SIZE CORNER_SIZE",
    "ConfLoss": "SOFTMAX LOGISTIC",
    "EltwiseOp": "PROD SUM MAX",
    "Emit": "CENTER MIN_OVERLAP",
    "Engine": "DEFAULT CAFFE CUDNN",
    "Fan": "FAN_IN FAN_OUT AVERAGE",
    "Interpolation": "- LINEAR AREA NEAREST CUBIC LANCZOS4",
    "LocLoss": "L2 SMOOTH_L1",
    "Match": "BIPARTITE PER_PREDICTION",
    "Mining": "NONE MAX_NEGATIVE HARD_EXAMPLE",
    "Norm": "- L1 L2",
    "Normalization": "FULL VALID BATCH_SIZE NONE",
    "PadMode": "- CONSTANT MIRRORED REPEAT_NEAREST",
    "Phase": "TRAIN TEST",
    "Pool": "MAX AVE STOCHASTIC",
    "ReductionOp": "- SUM ASUM SUMSQ MEAN",
    "Region": "ACROSS_CHANNELS WITHIN_CHANNEL",
    "ResizeMode": "- WARP FIT_SMALL_SIZE FIT_LARGE_SIZE_AND_PAD",
    "Rounding": "CEIL FLOOR",
    "Sharing": "STRICT PERMISSIVE",
    "V1Type": "NONE ACCURACY BNLL CONCAT CONVOLUTION DATA DROPOUT EUCLIDEAN_LOSS FLATTEN HDF5_DATA "
    "HDF5_OUTPUT IM2COL IMAGE_DATA INFOGAIN_LOSS INNER_PRODUCT LRN MULTINOMIAL_LOGISTIC_LOSS "
    "POOLING RELU SIGMOID SOFTMAX SOFTMAX_LOSS SPLIT TANH WINDOW_DATA ELTWISE POWER "
    "SIGMOID_CROSS_ENTROPY_LOSS HINGE_LOSS MEMORY_DATA ARGMAX THRESHOLD DUMMY_DATA SLICE MVN "
    "ABSVAL SILENCE CONTRASTIVE_LOSS EXP DECONVOLUTION",
    "Video": "WEBCAM VIDEO",
}


def _numbered(groups: str) -> str:
    fields = [
        f"{name.rstrip('*')} {kind}{'*' * name.endswith('*')}"
        for kind, *names in map(str.split, filter(None, groups.split(";")))
        for name in names
    ]
    return ", ".join(f"{number} {field}" for number, field in enumerate(fields, 1))


@cache
def net_class() -> Any:
    """The message that a prototxt holds."""
    enums = {
        name: {label: code for code, label in enumerate(labels.split()) if label != "-"}
        for name, labels in _ENUMS.items()
    }
    messages = {name: _numbered(groups) for name, groups in _MESSAGES.items()}
    return message_classes("caffe", messages, enums)["Net"]
