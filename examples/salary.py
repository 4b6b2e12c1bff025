"""Several predictors with Korean names, and a report in Korean. The data is synthetic."""

from pathlib import Path

import sumsq

fit = sumsq.ols(
    "연봉 ~ 경력 + 교육연수 + 성과점수 + 근무시간", Path(__file__).with_name("salary_synthetic.csv")
)
print(fit)
print(fit.predict_interval({"경력": 5, "교육연수": 16, "성과점수": 80, "근무시간": 40}))
fit.report("salary.html", lang="ko")
