// The posterior of posterior.py, with every trial's update vectorised over sequences.
// A sign is 1 for the first option, -1 for the second, and 0 where no choice was made.
data {
  int model_index, centred;
  int P, G, N, S, T, B;  // counts of parameters, groups, subjects, sequences, trials and buckets
  array[P] int link;
  real slope;
  vector[P] mu_mean, mu_sd, sigma_scale;
  array[N] int group;
  array[S] int subject, lengths;
  array[B + 1] int bucket_ends;  // 0, then the index of each bucket's last sequence
  vector[S] initial_value;
  array[T] vector[S] sign, previous_sign, update_first, update_second, reward, transition_contrast;
  array[4, T] vector[S] chosen2;
}
parameters {
  vector[P * (2 * G + N)] x;
}
model {
  array[P] vector[S] theta;
  for (p in 1:P) {
    vector[G] mu = segment(x, (p - 1) * G + 1, G);
    vector[G] sigma = exp(segment(x, (P + p - 1) * G + 1, G));
    vector[N] latent = segment(x, 2 * P * G + (p - 1) * N + 1, N);
    mu ~ normal(mu_mean[p], mu_sd[p]);
    sigma ~ normal(0, sigma_scale[p]);
    target += sum(log(sigma));
    if (centred) {
      latent ~ normal(mu[group], sigma[group]);
    } else {
      latent ~ std_normal();
      latent = mu[group] + sigma[group] .* latent;
    }
    if (link[p] == 1) latent = exp(latent);
    if (link[p] == 2) latent = inv_logit(slope * latent);
    theta[p] = latent[subject];
  }
  vector[S] q_first = initial_value, q_second = initial_value;
  if (model_index == 1) {  // gonogo: alpha, rho, bias, pavlovian, xi
    vector[S] cue = initial_value, policy_weight = 1 - theta[5], lapse_term = theta[5] / 2;
    for (t in 1:T) {
      vector[S] log_odds = theta[2] .* (q_first - q_second + theta[4] .* cue) + theta[3];
      target += dot_product(abs(sign[t]),
                            log(policy_weight .* inv_logit(sign[t] .* log_odds) + lapse_term));
      q_first += theta[1] .* update_first[t] .* (reward[t] - q_first);
      q_second += theta[1] .* update_second[t] .* (reward[t] - q_second);
      cue += theta[1] .* (update_first[t] + update_second[t]) .* (reward[t] - cue);
    }
  } else if (model_index == 2) {  // delta+perseveration: alpha, beta, kappa
    for (k in 1:B) {
      int i = bucket_ends[k] + 1, j = bucket_ends[k + 1], n = j - i + 1;
      vector[n] alpha = theta[1, i:j], beta = theta[2, i:j], kappa = theta[3, i:j];
      vector[n] q1 = initial_value[i:j], q2 = initial_value[i:j];
      for (t in 1:lengths[i]) {
        1 ~ bernoulli_logit(sign[t, i:j] .* (beta .* (q1 - q2) + kappa .* previous_sign[t, i:j]));
        q1 += alpha .* update_first[t, i:j] .* (reward[t, i:j] - q1);
        q2 += alpha .* update_second[t, i:j] .* (reward[t, i:j] - q2);
      }
    }
  } else {  // two_step: alpha, alpha2, beta, beta2, w, trace, kappa
    array[4] vector[S] q = rep_array(initial_value, 4);
    vector[S] model_based_weight = theta[3] .* theta[5];
    vector[S] model_free_weight = theta[3] - model_based_weight;
    for (t in 1:T) {
      vector[S] chosen_value = chosen2[1, t] .* q[1] + chosen2[2, t] .* q[2]
                               + chosen2[3, t] .* q[3] + chosen2[4, t] .* q[4];
      vector[S] unchosen_value = chosen2[2, t] .* q[1] + chosen2[1, t] .* q[2]
                                 + chosen2[4, t] .* q[3] + chosen2[3, t] .* q[4];
      vector[S] prediction_error = reward[t] - chosen_value;
      vector[S] increment = theta[2] .* prediction_error;
      vector[S] update_target = chosen_value + theta[6] .* prediction_error;
      vector[S] log_odds = model_based_weight .* transition_contrast[t]
                           .* (fmax(q[1], q[2]) - fmax(q[3], q[4]))
                           + model_free_weight .* (q_first - q_second)
                           + theta[7] .* previous_sign[t];
      // A missing choice adds a constant to the log density.
      1 ~ bernoulli_logit(sign[t] .* log_odds);
      1 ~ bernoulli_logit(theta[4] .* (chosen_value - unchosen_value));
      q_first += theta[1] .* update_first[t] .* (update_target - q_first);
      q_second += theta[1] .* update_second[t] .* (update_target - q_second);
      for (k in 1:4) q[k] += chosen2[k, t] .* increment;
    }
  }
}
