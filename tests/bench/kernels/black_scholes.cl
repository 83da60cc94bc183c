// Option prices: logarithms, exponentials, roots and divisions.
float normal_cdf(float d)
{
    float k = 1.0f / (1.0f + 0.2316419f * fabs(d));
    float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f
                 + k * (-1.821255978f + k * 1.330274429f))));
    float tail = 0.39894228f * exp(-0.5f * d * d) * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

kernel void black_scholes(global float2 *prices, global const float *random, float rate,
                          float volatility, int n)
{
    int i = get_global_id(0);
    if (i >= n)
        return;
    float r = random[i];
    float spot = 5.0f + 25.0f * r, strike = 100.0f - 99.0f * r, years = 0.25f + 9.75f * r;
    float spread = volatility * sqrt(years);
    float d1 = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
    float n1 = normal_cdf(d1), n2 = normal_cdf(d1 - spread);
    float discounted = strike * exp(-rate * years);
    prices[i] = (float2)(spot * n1 - discounted * n2, discounted * (1.0f - n2) - spot * (1.0f - n1));
}
