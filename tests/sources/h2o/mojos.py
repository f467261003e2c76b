"""Writes MOJOs with random trees and weights. What they compute is for h2o-genmodel to say."""

import struct

import numpy as np

LEVELS = {
    "city": ["Oslo", "Rome", "Köln", "Li\\ma", "San\nJosé"],
    "shop": [f"s{i}" for i in range(70)],
    "grade": ["3", "5", "10"],
}
NUMBERS = ["a", "gap", "zeros"]
MIXED = ["a", "city", "gap", "shop", "zeros", "grade"]
CLASSES = {1: None, 2: ["no", "yes"], 3: ["low", "middle", "top"]}
TITLES = {
    "gbm": "Gradient Boosting Machine",
    "drf": "Distributed Random Forest",
    "glm": "Generalized Linear Modeling",
    "xgboost": "XGBoost",
    "isolationforest": "Isolation Forest",
    "extendedisolationforest": "Extended Isolation Forest",
    "stackedensemble": "Stacked Ensemble",
}


def text(lines):
    return "".join(
        line.replace("\\", "\\\\").replace("\n", "\\n") + "\n" for line in lines
    ).encode()


def container(algo, version, features, classes, info):
    """`features` maps each name to its levels, or to None."""
    is_supervised = not algo.endswith("isolationforest")
    columns = features | ({"shift": None} if "offset_column" in info else {})
    columns |= {"y": CLASSES[classes]} if is_supervised else {}
    domains = [(i, levels) for i, levels in enumerate(columns.values()) if levels]
    category = ["Regression", "Binomial", "Multinomial"][classes - 1]
    info = {
        "mojo_version": f"{version:.2f}",
        "algo": algo,
        "algorithm": TITLES[algo],
        "endianness": "LITTLE_ENDIAN",
        "category": category if is_supervised else "AnomalyDetection",
        "uuid": 1,
        "supervised": is_supervised,
        "n_features": len(features),
        "n_classes": classes,
        "n_columns": len(columns),
        "n_domains": len(domains),
        "balance_classes": False,
        "default_threshold": 0.4,
        "prior_class_distrib": [0.2, 0.5, 0.3][:classes],
        "model_class_distrib": [0.4, 0.3, 0.3][:classes],
        "escape_domain_values": True,
    } | info
    lines = ["[info]"]
    lines += [f"{k} = {str(v).lower() if isinstance(v, bool) else v}" for k, v in info.items()]
    lines += ["", "[columns]", *columns, "", "[domains]"]
    lines += [f"{i}: {len(levels)} d{k:03}.txt" for k, (i, levels) in enumerate(domains)]
    files = {f"domains/d{k:03}.txt": text(levels) for k, (_, levels) in enumerate(domains)}
    return files | {"model.ini": text(lines)}


def subtree(rng, domains, version, depth, leaf):
    """The bytes of a subtree, and whether it is a leaf."""
    if depth == 0 or rng.random() < 0.1:
        return struct.pack("<f", leaf()), True
    column, way, flags = rng.integers(len(domains)), rng.choice([1, 2, 2, 3, 3, 4, 5]), 0
    levels = domains[column]
    if way == 1:
        test = b""
    elif not levels or rng.random() < 0.2:
        test = struct.pack("<f", rng.integers(len(levels)) if levels else rng.integers(-4, 8) / 5)
    elif len(levels) <= 32:
        flags, test = 8, rng.bytes(4)
    else:
        first, count = rng.integers(20), rng.integers(33, 60)
        size = (count + 7) // 8
        stated = (
            struct.pack("<HI", first, count) if version >= 1.2 else struct.pack("<HH", first, size)
        )
        flags, test = 12, stated + rng.bytes(size)
    left, is_left_leaf = subtree(rng, domains, version, depth - 1, leaf)
    right, is_right_leaf = subtree(rng, domains, version, depth - 1, leaf)
    skip = b"" if is_left_leaf else len(left).to_bytes(1 + (len(left) > 255), "little")
    flags |= (48 if is_left_leaf else len(skip) - 1) | (192 if is_right_leaf else 0)
    return struct.pack("<BHB", flags, column, way) + test + skip + left + right, False


def encoded(rng, encoding):
    """The features that an encoding makes of the columns, and what describes the originals."""
    features = {name: LEVELS.get(name) for name in MIXED}
    info, files = {"_genmodel_encoding": encoding}, {}
    if encoding == "Enum":
        return features, info, files
    info |= {"_n_orig_names": 7, "_n_orig_domain_values": 7}
    files["_orig_names"] = text([*MIXED, "y"])
    for i, levels in enumerate([*features.values(), None]):
        info[f"_m_orig_domain_values_{i}"] = len(levels or ())
        files |= {f"_orig_domain_values_{i}": text(levels)} if levels else {}
    if encoding == "EnumLimited":
        return features | {"shop": [*LEVELS["shop"][:60:3], "other"]}, info, files
    if encoding == "Eigen":
        info["_orig_projection_array"] = rng.normal(size=78).round(3).tolist()
    widths = {"OneHotExplicit": 6 + 71 + 4, "Binary": 3 + 7 + 2}
    names = [*NUMBERS, *map(str, range(widths[encoding]))] if encoding in widths else MIXED
    return dict.fromkeys(names), info, files


def trees(rng, algo, classes=1, version=1.4, encoding="Enum", depth=6, leaves=None, **info):
    features, described, files = encoded(rng, encoding)
    width = 1 if classes == 2 and not info.get("binomial_double_trees") else classes
    info = {"n_trees": 4, "n_trees_per_class": width, **described, **info}
    draw = {"gbm": lambda: rng.normal() / 2, "isolationforest": lambda: rng.integers(9)}
    leaf = (lambda: rng.choice(leaves)) if leaves else draw.get(algo, rng.random)
    for k, i in np.ndindex(width, info["n_trees"]):
        content, is_leaf = subtree(rng, list(features.values()), version, depth, leaf)
        files[f"trees/t{k:02}_{i:03}.bin"] = b"\0\xff\xff" * is_leaf + content
        files[f"trees/t{k:02}_{i:03}_aux.bin"] = b""
    if info.get("calib_method") == "isotonic":
        for axis, knots in (("x", [0.2, 0.4, 0.5, 0.8]), ("y", [0, 0.1, 0.7, 0.9])):
            files[f"calib/thresholds_{axis}"] = struct.pack(">i4d", 4, *knots)
    return files | container(algo, version, features, classes, info)


def gbm(rng, distribution="gaussian", **settings):
    return trees(rng, "gbm", distribution=distribution, init_f=0.25, **settings)


def drf(rng, binomial_double_trees=False, **settings):
    return trees(rng, "drf", binomial_double_trees=binomial_double_trees, **settings)


def isolation_forest(rng, **settings):
    return trees(rng, "isolationforest", min_path_length=3, max_path_length=29, **settings)


def layout(levels, more, numbers=NUMBERS):
    """Categorical columns first, with `more` weights than levels each."""
    starts = np.cumsum([0, *(len(own) + more for own in levels.values())]).tolist()
    info = {"cats": len(levels), "nums": len(numbers), "cat_offsets": starts}
    return levels | dict.fromkeys(numbers), info, starts[-1] + len(numbers)


def glm(rng, family, link, classes=1, levels=LEVELS, numbers=NUMBERS, **info):
    info = {"use_all_factor_levels": True, "mean_imputation": True} | info
    features, described, count = layout(levels, info["use_all_factor_levels"] - 1, numbers)
    beta = rng.normal(size=(classes if classes > 2 else 1, count + 1)).round(3) / 4
    if family == "ordinal":
        beta[:, :-1], beta[:, -1] = beta[0, :-1], [-0.7, 0.7, 0]
    beta[:, -1] += 4 * (link == "tweedie")
    info |= {"family": family, "link": link, "beta": beta.ravel().tolist(), **described}
    if info["mean_imputation"]:
        info |= {
            "cat_modes": [1, 70, 0][: len(levels)],
            "num_means": [0.3, -1.5, 2.0][: len(numbers)],
        }
    return container("glm", 1.0, features, classes, info)


def counted(content, size=1):
    return struct.pack("<Q", len(content) // size) + content


def booster_tree(rng, count):
    """A full tree. The first one-hot columns and the numbers are tested most."""
    nodes = b""
    for node in range(31):
        column = rng.choice([*range(min(count, 9)), *range(max(count - 8, 0), count)])
        number = rng.integers(-4, 8) / 5 if column >= count - 3 else rng.choice([0.5, 0.5, 1, 2, 0])
        children = (2 * node + 1, 2 * node + 2) if node < 15 else (-1, -1)
        number = number if node < 15 else rng.normal() / 2
        nodes += struct.pack(
            "<3iIf", (node - 1) // 2, *children, column | rng.integers(2) << 31, number
        )
    return struct.pack("<5i128x", 1, 31, 0, 4, count) + nodes + bytes(16 * 31)


def xgboost(rng, objective, classes=1, booster="gbtree", levels=LEVELS, major=1, **info):
    features, described, count = layout(levels, 1)
    width = classes if classes > 2 else 1
    content = b"binf" * major + struct.pack("<fIi8xI112x", 0.3, count, width * (width > 1), major)
    content += counted(objective.encode()) + counted(booster.encode())
    if booster == "gblinear":
        weights = rng.normal(size=(count + 1) * width).astype("<f4")
        content += struct.pack("<Ii128x", count, width) + counted(weights.tobytes(), 4)
    else:
        content += struct.pack("<3i12xi132x", 3 * width, 1, count, width)
        content += b"".join(booster_tree(rng, count) for _ in range(3 * width))
        content += np.tile(np.arange(width, dtype="<i4"), 3).tobytes()
        content += counted(rng.random(3 * width, "f4").tobytes(), 4) if booster == "dart" else b""
    info = {"use_all_factor_levels": True, "sparse": False, "booster": booster} | described | info
    return container("xgboost", 1.1, features, classes, info) | {"boosterBytes": content}


def extended_forest(rng, names, depth=5, n_trees=4):
    features, files = {name: LEVELS.get(name) for name in names}, {}
    for index in range(n_trees):
        content, numbers = struct.pack("<i", len(names)), [0]
        for number in numbers:
            if number >= 2**depth - 1 or (number and rng.random() < 0.2):
                content += struct.pack("<ici", number, b"L", rng.integers(6))
                continue
            normal = rng.normal(size=len(names)) * (rng.random(len(names)) < 0.6)
            point = rng.integers(-2, 4, len(names)) / 5
            content += struct.pack(f"<ic{2 * len(names)}d", number, b"N", *normal, *point)
            numbers += [2 * number + 1, 2 * number + 2]
        files[f"trees/t{index:02}.bin"] = content
    info = {"ntrees": n_trees, "sample_size": 32}
    return files | container("extendedisolationforest", 1.0, features, 1, info)


def stacked_ensemble(rng, classes=1, **info):
    """A GBM, a model that was left out, a DRF, a GLM and an XGBoost, under a GLM."""
    distribution, family, link, objective = [
        ("gaussian", "gaussian", "identity", "reg:squarederror"),
        ("bernoulli", "binomial", "logit", "binary:logistic"),
        ("multinomial", "multinomial", "multinomial", "multi:softprob"),
    ][classes - 1]
    inputs = [f"p{i}" for i in range(5 * (classes if classes > 2 else 1))]
    members = {
        "base_model0": gbm(rng, distribution, classes=classes),
        "base_model2": drf(rng, classes=classes, leaves=[0, 1]),
        "base_model3": glm(rng, family, link, classes),
        "base_model4": xgboost(rng, objective, classes),
        "metalearner": glm(
            rng, family, link, classes, {}, inputs, mean_imputation=False, default_threshold=0.55
        ),
    }
    info, files = info | {"base_models_num": 5, "submodel_count": len(members)}, {}
    for index, (role, parts) in enumerate(members.items()):
        key, folder = f"model_{index}", f"models/any/model_{index}/"
        info |= {role: key, f"submodel_key_{index}": key, f"submodel_dir_{index}": folder}
        files |= {folder + name: content for name, content in parts.items()}
    features = {name: LEVELS.get(name) for name in reversed(MIXED)}
    return files | container("stackedensemble", 1.01, features, classes, info)
