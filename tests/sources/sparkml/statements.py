"""The SQL that Spark is asked about, and the rows. Each statement makes a column `p`."""

import numpy as np

NULL = np.nan
ROWS = {
    "a": np.array([2.675, -2.5, 0, NULL, 1000, 0.5, -7, 3e10, 1e-3, 7]),
    "b": np.array([2, 0, 0, 1, NULL, -0.5, 2, -1e300, 1e300, 7.0]),
    "nan": np.array([np.nan, 1, -1, np.nan, np.inf, -np.inf, 0, 2, 3, 4]),  # NaN is itself here
    "f": np.array([0.1, 2.675, 1.5, NULL, 16777216, -3, 0, 0.25, 1, 8], np.float32),
    "i": np.array([3, -7, 0, 7, 2**31 - 1, -(2**31), 25, 1, 300, -15], np.int32),
    "n": np.array([2, 2, 0, -2, 5, 2**40, 3, 2**62, -3, 7]),
    "flag": np.array([True, False] * 5),
    "city": np.array(["Oslo", "Rome", None, "ΟΔΟΣ", "a_b", "50%", "Oslo", "東京", "it's", "O.\no"]),
}
EXPRESSIONS = r"""
a + b; a - i; a * 0.1; -a; -i; i + 1; i * n; n + n; i - 1L; f + i; f * 1.1; f + f; f / f; a + NULL
a / b; i / n; try_divide(a, b); i div n; a % b; i % n; pmod(i, n); pmod(a, b); mod(f, 2); a + 5 / 2
i * 0.1; i * 0.1 = 0.3; i / 3.0; n * 1.0 / i; a * (1 / 3.0); i + 0.25; i % 1.5; i div 0.5
(i / 10.0) * 3 = 0.9
abs(i); abs(a); floor(a); ceil(b); floor(i * 0.1); ceiling(i); sign(a); rint(a); floor(sqrt(a))
round(a); round(a, 2); round(f, 2); bround(a); bround(i, -1); round(a, -1); round(i * 0.15, 1)
sqrt(a); exp(a); expm1(a); cbrt(a); pow(a, b); power(i, 2); hypot(a, 3); tanh(a); atan(a); sin(f)
ln(a); log(a + 1); log(2, a); log2(a); floor(log10(a)); log1p(a)
CAST(a AS INT); CAST(b AS BIGINT); CAST(a AS TINYINT); CAST(i AS SMALLINT); CAST(n AS INT); int(f)
try_cast(a AS INT); try_cast(i AS BYTE); CAST(a AS DECIMAL(5, 2)); CAST(a AS BOOLEAN); double(flag)
CAST(a AS FLOAT); CAST(i AS STRING); string(flag); CAST(i * 0.5 AS INT); CAST(sqrt(a) AS INT)
a > b; a <= b; a = b; a != b; a <=> b; a IS DISTINCT FROM b; f = 0.1; i BETWEEN 0 AND 7
flag > (a > 0)
a > 0 AND b > 0; a > 0 OR b > 0; NOT (a > 0); (a > 0) IS NOT TRUE; b != 0 AND a / b > 1
a IN (0, 7); i NOT IN (3, NULL); a IS NULL; b IS NOT NULL; sqrt(a) > 5; sqrt(a) = sqrt(a)
isnan(nan) OR nan > 2; nanvl(nan, a); isnan(sqrt(a))
CASE WHEN b = 0 THEN 0 ELSE a / b END; CASE WHEN a > 1 THEN 1 WHEN a < 0 THEN 0.5 END
CASE i WHEN 3 THEN 'three' WHEN 7 THEN city ELSE 'other' END; if(flag, i, a); if(a > 0, TRUE, flag)
coalesce(a, b, 0); nvl(a, -1); nvl2(a, 1, 2); nullif(i, 0); a / nullif(b, 0); greatest(a, b, 1)
least(a, b)
city = 'Oslo'; city IN ('Rome', 'it\'s'); city IS NULL; coalesce(city, 'unknown'); city <=> 'Oslo'
lower(city); upper(city) = 'OSLO'; concat(city, '_', i); city || 'x'; city LIKE 'O%o'
city NOT LIKE '_\_b'
city LIKE '%\%'; contains(city, '.'); startswith(city, 'R'); endswith(city, 'o'); a + A
"""
STATEMENTS = [
    f"SELECT *, {expression.strip()} AS p FROM __THIS__"
    for line in EXPRESSIONS.strip().splitlines()
    for expression in line.split(";")
] + [
    "SELECT a * 2 AS p FROM __THIS__ WHERE b > 0",
    "SELECT a / b AS p FROM __THIS__ t WHERE t.b != 0 AND city IS NOT NULL",
    "SELECT *, i * 0.1 AS q, q * 3 = 0.9 AS p FROM __THIS__",
    "SELECT *, 5 / 2 AS q, q + a AS p FROM __THIS__",
    "SELECT a + 1 AS a, a * 2 AS p FROM __THIS__",
    "SELECT city AS p, a + 1 AS q FROM __THIS__",
]
