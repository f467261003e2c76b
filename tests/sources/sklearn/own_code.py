"""Steps as data scientists write them, and a table to run them on."""

import math
import re
from collections import defaultdict
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd
from numpy import log1p
from scipy.special import boxcox1p
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted

NAMES = [
    "Braund, Mr. Owen",
    "Cumings, Mrs. Jo (Flo)",
    " ÅBERG, Miss. ida ",
    "O'Neil, Dr. X",
    "Solo",
]


def table(seed, rows=60, gaps=0.0):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(-(10**8), 2 * 10**9, rows)
    opened = pd.Series(pd.to_datetime(seconds, unit="s")).astype("M8[us]")
    opened[:4] = pd.to_datetime(["2024-02-29", "2023-12-31", "2021-01-01", "2000-03-31"])
    frame = pd.DataFrame(
        {
            "income": rng.uniform(10, 99, rows).round(3),
            "debt": np.where(rng.random(rows) < 0.2, 0, rng.uniform(0, 50, rows)),
            "age": rng.integers(1, 90, rows),
            "kids": rng.integers(0, 4, rows),
            "member": rng.random(rows) < 0.5,
            "city": rng.choice(["Oslo", "rome", "Rome ", "New York", ""], rows),
            "name": rng.choice(NAMES, rows),
            "price": rng.choice(["$1,200.50", "$3", " 17.25", "n/a"], rows),
            "tags": rng.choice(["a,b", "b, c,,a", "", "c"], rows),
            "opened": opened,
            "closed": opened + pd.to_timedelta(rng.integers(-(10**6), 10**8, rows), "s"),
            "day": opened.dt.strftime("%Y-%m-%d"),
        }
    )
    for name in ("debt", "city", "closed", "tags"):
        frame.loc[rng.random(rows) < gaps, name] = None
    return frame


NUMBERS = ["income", "debt", "age"]
SIZES, BIG = {"Oslo": 0.7, "rome": 2.8}, {"rome", "New York"}
START = pd.Timestamp("2020-01-01")


def titanic(df):
    df = df.copy()
    df["family"] = df["kids"] + 1
    df["alone"] = (df["family"] == 1).astype(int)
    df["title"] = df["name"].str.extract(r" ([A-Za-z]+)\.", expand=False)
    df["title"] = df["title"].replace(["Dr", "Rev"], "Rare").replace({"Mrs": "Miss"}).fillna("?")
    df["deck"] = df["city"].str[0].fillna("U")
    df.loc[df["age"] <= 16, "age"] = 0
    df.loc[(df["age"] > 16) & (df["age"] <= 32), "age"] = 1
    df.drop(["name", "price", "tags", "opened", "closed", "day", "city"], axis=1, inplace=True)
    return df


def masks(df):
    df = df[NUMBERS].copy()
    df.loc[df.age > 50, "income"] = df.loc[df.age > 50, "income"] * 2
    df.loc[df.age < 20, ["income", "debt"]] = 0
    df.loc[df.debt > 9, "risk"] = df.debt / df.income
    df.loc[df.debt.isna(), "risk"] = -1
    df.income += 1
    df[df > 80] = 80
    return df


def in_place(df):
    x = np.array(df[NUMBERS], dtype=float)
    first = x[:, 0]
    first[first > 50] = 50
    x[:, 1:] -= [1, 2]
    x[np.isnan(x)] = 0
    out = np.zeros((x.shape[0], 2))
    out[:, 1] = np.divide(x[:, 0], x[:, 2], out=np.zeros(len(x)), where=x[:, 2] != 0)
    return np.c_[x, out, x[:, 0] ** 2]


def segment(row):
    if row["city"] is None or pd.isna(row.debt):
        return "unknown"
    if row["age"] < 18:
        return "minor"
    elif row.debt / row.income > 0.5 and not row.member:
        return "risky"
    return "rich" if 50 <= row.income < 90 else "usual"


def amount(text):
    try:
        return float(text.replace("$", "").replace(",", ""))
    except ValueError:
        return np.nan


def title(name):
    found = re.search(r" ([A-Za-z]+)\.", name)
    return found.group(1) if found else ""


def cleaned(text):
    text = text.lower().translate(str.maketrans("", "", ",.()"))
    return " ".join(w.upper() if len(w) > 4 else w for w in text.split() if w not in {"mr", "x"})


def local_tables(df):
    words, out = {0: "none", 1: "one"}, pd.DataFrame()
    out["kids"] = df.kids.apply(lambda count: words.get(count, "many"))
    out["old"] = np.vectorize(lambda age: 0 if age < 30 else 1)(df.age)
    out[["year", "month", "day"]] = df.day.str.split("-", expand=True)
    out["clean"] = df.name.map(cleaned)
    out["long"] = df.name.map(lambda name: len([w for w in name.split() if len(w) > 3]))
    out["pair"] = df.apply(lambda row: f"{row['price']}: {row.kids}", axis=1)
    out["when"] = df.closed.dt.strftime("%Y-%m, %a")
    return out


def haversine(lat, lon):
    lat, lon = map(np.radians, (lat, lon))
    a = np.sin(lat / 2) ** 2 + np.cos(lat) * np.sin(lon / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(a))


def ratio(x, top, bottom):
    import numpy

    return numpy.where(x[bottom] > 0, x[top] / x[bottom], 0)[:, None]


def columns(*functions):
    return lambda df: pd.DataFrame({f"c{i}": f(df) for i, f in enumerate(functions)})


PARTS = ["year", "month", "day", "hour", "minute", "second", "quarter", "dayofweek", "dayofyear"]
PARTS += ["days_in_month", "is_leap_year", "is_month_end", "is_quarter_start", "is_year_end"]

FUNCTIONS = {
    "titanic": titanic,
    "masks": masks,
    "local tables": local_tables,
    "in place": in_place,
    "partial": partial(ratio, top="income", bottom="debt"),
    "imported": lambda x: boxcox1p(log1p(x[NUMBERS]), 0.15),
    "chain": lambda x: (
        x.assign(load=lambda d: d.debt / d.income, far=haversine(x.income / 2, x.age))
        .select_dtypes(include=[np.number])
        .rename(columns=str.upper)
        .drop(columns="KIDS")
        .replace([np.inf, -np.inf], np.nan)
        .fillna({"DEBT": 0})
        .clip(lower=0.1)
        .round(2)
    ),
    "stacking": lambda x: np.hstack(
        [
            np.column_stack([x.age // 10, x.age % x.kids, -x.kids]),
            x.income.values.reshape(-1, 1),
            np.array([x.age, x.kids]).T,
            x.iloc[:, :2].to_numpy() @ np.array([[1.0, 2], [3, 4]]),
            np.ones((len(x), 1)),
        ]
    ),
    "rows": lambda x: pd.concat(
        [
            *(
                getattr(x[NUMBERS], name)(axis=1)
                for name in ("sum", "mean", "std", "median", "min")
            ),
            x.isnull().sum(axis=1),
            (x[NUMBERS] > 50).any(axis=1),
            x[NUMBERS].div(x[NUMBERS].sum(axis=1), axis=0),
            pd.Series(np.argmax(x[NUMBERS].values, axis=1), index=x.index),
            pd.Series(np.linalg.norm(x[NUMBERS], axis=1), index=x.index),
        ],
        axis=1,
    ).set_axis(list("abcdefghijkl"), axis=1),
    "bands": columns(
        lambda x: pd.cut(x.age, [0, 18, 65, np.inf], labels=["young", "adult", "old"]),
        lambda x: pd.cut(x.debt, [0, 10, 30], include_lowest=True).astype(str),
        lambda x: pd.cut(x.age, [10, 20, 50], right=False, labels=False),
        lambda x: np.digitize(x.debt, [0, 5, 25]),
        lambda x: np.select([x.age < 20, x.member], ["a", "b"], default="c"),
        lambda x: np.interp(x.age, [10, 50], [0, 1]),
    ),
    "tables": columns(
        lambda x: x.city.map(SIZES),
        lambda x: x.city.map(defaultdict(lambda: "far", Oslo="near")),
        lambda x: x.city.where(x.city.isin(BIG), "other"),
        lambda x: x.member.map({True: "yes", False: "no"}).replace({"yes": 1, "no": 0}).astype(int),
        lambda x: (
            pd.Categorical(x.city, categories=["rome", "Oslo", "Rome ", "New York", ""]).codes
        ),
        lambda x: x.kids.astype(str) + "_" + x.city,
        lambda x: x.age.between(20, 40) & ~x.member,
        lambda x: x.city.replace("", np.nan).isna(),
    ),
    "dummies": lambda x: pd.get_dummies(
        x[["age", "city", "kids"]], columns=["city", "kids"]
    ).reindex(columns=["age", "city_Oslo", "city_Paris", "kids_2"], fill_value=0),
    "text": columns(
        lambda x: x.city.str.strip().str.lower(),
        lambda x: x.name.str.title(),
        lambda x: x.name.str.upper().str[-4:-1],
        lambda x: x.city.str.len(),
        lambda x: x.city.str.contains("ro|york", case=False, na=False),
        lambda x: x.name.str.contains(r"\bMr\b"),
        lambda x: x.city.str.startswith(("O", "N")).fillna(False).astype(bool),
        lambda x: x.name.str.split(", ").str[1].str.split(".").str[0],
        lambda x: x.name.str.split().str.len(),
        lambda x: x.tags.str.split(",").str[-1],
        lambda x: x.tags.str.count(","),
        lambda x: x.name.str.replace(r"[^\w]+", "_", regex=True),
        lambda x: pd.to_numeric(x.price.str.replace("[$,]", "", regex=True), errors="coerce"),
        lambda x: x.age.astype(str).str.zfill(3),
    ),
    "dates": lambda x: pd.DataFrame({part: getattr(x.closed.dt, part) for part in PARTS}).assign(
        **{f"{part}2": getattr(x.opened.dt, part) for part in PARTS}
    ),
    "spans": columns(
        lambda x: (x.closed - x.opened).dt.days,
        lambda x: (x.closed - x.opened).dt.total_seconds() / 3600,
        lambda x: (START - x.opened) / np.timedelta64(1, "D"),
        lambda x: (datetime(2024, 5, 1) - x.closed.fillna(START)).dt.days // 365,
        lambda x: x.closed > "2001-02-03",
        lambda x: (x.opened + pd.Timedelta(days=30)).dt.day_name(),
        lambda x: x.opened.dt.isocalendar().week.astype(int),
        lambda x: np.sin(2 * np.pi * x.opened.dt.month / 12),
        lambda x: x.opened.astype("int64") // 10**6,
        lambda x: x.opened.dt.tz_localize("UTC").dt.tz_convert("Europe/Oslo").dt.hour,
    ),
    "parsing": columns(
        lambda x: pd.to_datetime(x.day).dt.dayofyear,
        lambda x: pd.to_datetime(x.day + " 10:30:05.25").dt.microsecond,
        lambda x: pd.to_datetime(x.day, format="%Y-%d-%m", errors="coerce").dt.month,
        lambda x: pd.to_datetime(x.day.str.replace("-", ""), format="%Y%m%d").dt.weekday >= 5,
    ),
    "apply": columns(
        lambda x: x.apply(segment, axis=1),
        lambda x: x.age.apply(lambda v: 1 if v > 30 else 0),
        lambda x: x.price.apply(amount),
        lambda x: x.name.apply(title),
        lambda x: x.name.map(lambda s: len(s.split()) + ("Mr" in s)),
        lambda x: x.city.apply(lambda c: c.lower() if isinstance(c, str) else "none"),
        lambda x: x.city.apply(lambda c: SIZES.get(c, 0) + (c in BIG) + (c in {"Oslo", ""})),
        lambda x: x.income.apply(lambda v: round(v, 2) + min(max(math.log(v), 3), 4)),
        lambda x: x.opened.apply(lambda t: t.year if t.weekday() < 5 else 0),
        lambda x: x.name.apply(lambda s: " ".join(s.split())),
        lambda x: x[["name", "price"]].agg("_".join, axis=1),
        lambda x: x.age.apply(lambda v: "old" if v > 60 else None),
        lambda x: [len(name) for name in x.name],
    ),
}


class Fitted(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.is_fitted_ = True
        return self


class Winsorizer(Fitted):
    def fit(self, x, y=None):
        self.low_, self.high_ = x[NUMBERS].quantile(0.1), x[NUMBERS].quantile(0.9)
        self.mean_ = x[NUMBERS].mean()
        return self

    def transform(self, x):
        check_is_fitted(self)
        if not isinstance(x, pd.DataFrame):
            raise TypeError("a frame is needed")
        return (x[NUMBERS].clip(self.low_, self.high_, axis=1) - self.mean_).fillna(self.mean_)


class GroupImputer(Fitted):
    def fit(self, x, y=None):
        self.medians_ = x.groupby("kids").debt.median()
        self.shares_ = {name: x[name].value_counts(normalize=True).to_dict() for name in ("city",)}
        self.frequent_ = x.city.value_counts().index[:2]
        return self

    def _encoded(self, x, name):
        return x[name].map(self.shares_[name]).fillna(0)

    def transform(self, x, y=None):
        out = pd.DataFrame(index=x.index)
        out["debt"] = x.debt.fillna(x.kids.map(self.medians_))
        out["common"] = np.where(x.city.isin(self.frequent_), x.city, "rare")
        for name in self.shares_:
            out[name] = self._encoded(x, name)
        return out.assign(kids=x.kids).merge(self.medians_.rename("usual"), on="kids", how="left")


class WithEstimators(Fitted):
    def fit(self, x, y=None):
        self.scaler = StandardScaler().fit(x[NUMBERS])
        self.encoders = {"city": OneHotEncoder(handle_unknown="ignore").fit(x[["city"]])}
        return self

    def transform(self, x):
        x = x.copy()
        x[NUMBERS] = self.scaler.transform(x[NUMBERS])
        for name, encoder in self.encoders.items():
            hot = encoder.transform(x[[name]]).toarray()
            hot = pd.DataFrame(hot, columns=encoder.get_feature_names_out(), index=x.index)
            x = pd.concat([x[NUMBERS], hot], axis=1)
        return x


class FrameScaler(StandardScaler):
    def fit(self, x, y=None):
        return super().fit(x[NUMBERS])

    def transform(self, x):
        return pd.DataFrame(super().transform(x[NUMBERS]), columns=NUMBERS)


class Rooms(Fitted):
    def transform(self, x):
        x = check_array(x[["income", "age"]])
        return np.c_[x, x[:, 0] / x[:, 1]]


class Dummies(Fitted):
    def fit(self, x, y=None):
        self.frequent_ = x.name.value_counts().nlargest(2).index
        self.columns_ = pd.get_dummies(x[["city", "age"]]).columns
        return self

    def transform(self, x):
        dummies = pd.get_dummies(x[["city", "age"]])
        for name in set(self.columns_) - set(dummies.columns):
            dummies[name] = 0
        is_frequent = x.name.apply(lambda name: name in self.frequent_)
        return dummies[self.columns_].assign(frequent=is_frequent).astype(float)


CLASSES = [Dummies, Winsorizer, GroupImputer, WithEstimators, FrameScaler, Rooms]


class NeverNegative(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        self.model_ = Ridge().fit(x, y)
        return self

    def predict(self, x):
        return np.maximum(self.model_.predict(x), 0)


class Cautious(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.model_ = LogisticRegression().fit(x, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, x):
        return self.model_.predict_proba(x)

    def predict(self, x):
        return self.classes_[(self.predict_proba(x)[:, 1] > 0.8).astype(int)]
