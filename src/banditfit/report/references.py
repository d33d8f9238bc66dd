"""The references that a methods paragraph can cite."""

import re

_REFERENCE_BY_CITATION = {
    "Ahn et al., 2008": (
        "Ahn, W.-Y., Busemeyer, J. R., Wagenmakers, E.-J., & Stout, J. C. (2008). Comparison of "
        "decision learning models using the generalization criterion method. Cognitive Science, "
        "32, 1376–1402."
    ),
    "Ahn et al., 2014": (
        "Ahn, W.-Y., Vasilev, G., Lee, S.-H., Busemeyer, J. R., Kruschke, J. K., Bechara, A., & "
        "Vassileva, J. (2014). Decision-making in stimulant and opiate addicts in protracted "
        "abstinence: Evidence from computational modeling with pure users. Frontiers in "
        "Psychology, 5, 849."
    ),
    "Aylward et al., 2019": (
        "Aylward, J., Valton, V., Ahn, W.-Y., Bond, R. L., Dayan, P., Roiser, J. P., & Robinson, "
        "O. J. (2019). Altered learning under uncertainty in unmedicated mood and anxiety "
        "disorders. Nature Human Behaviour, 3, 1116–1123."
    ),
    "Behrens et al., 2007": (
        "Behrens, T. E. J., Woolrich, M. W., Walton, M. E., & Rushworth, M. F. S. (2007). Learning "
        "the value of information in an uncertain world. Nature Neuroscience, 10, 1214–1221."
    ),
    "Browning et al., 2015": (
        "Browning, M., Behrens, T. E., Jocham, G., O'Reilly, J. X., & Bishop, S. J. (2015). "
        "Anxious individuals have difficulty learning the causal statistics of aversive "
        "environments. Nature Neuroscience, 18, 590."
    ),
    "Collins, 2026": (
        "Collins, A. G. E. (2026). A habit and working memory model as an alternative account of "
        "human reward-based learning. Nature Human Behaviour, 10, 357–369. "
        "https://doi.org/10.1038/s41562-025-02340-0"
    ),
    "Collins & Frank, 2012": (
        "Collins, A. G. E., & Frank, M. J. (2012). How much of reinforcement learning is working "
        "memory, not reinforcement learning? A behavioral, computational, and neurogenetic "
        "analysis. European Journal of Neuroscience, 35, 1024–1035."
    ),
    "Daw et al., 2011": (
        "Daw, N. D., Gershman, S. J., Seymour, B., Dayan, P., & Dolan, R. J. (2011). Model-based "
        "influences on humans' choices and striatal prediction errors. Neuron, 69, 1204–1215."
    ),
    "Daw et al., 2006": (
        "Daw, N. D., O'Doherty, J. P., Dayan, P., Seymour, B., & Dolan, R. J. (2006). Cortical "
        "substrates for exploratory decisions in humans. Nature, 441, 876–879."
    ),
    "den Ouden et al., 2013": (
        "den Ouden, H. E. M., Daw, N. D., Fernandez, G., Elshout, J. A., Rijpkema, M., Hoogman, "
        "M., et al. (2013). Dissociable effects of dopamine and serotonin on reversal learning. "
        "Neuron, 80, 1090–1100."
    ),
    "Fontanesi et al., 2019": (
        "Fontanesi, L., Gluth, S., Spektor, M. S., & Rieskamp, J. (2019). A reinforcement learning "
        "diffusion decision model for value-based decisions. Psychonomic Bulletin & Review, 26, "
        "1099–1121."
    ),
    "Frässle et al., 2021": (
        "Frässle, S., et al. (2021). TAPAS: An open-source software package for translational "
        "neuromodeling and computational psychiatry. Frontiers in Psychiatry, 12, 680811."
    ),
    "Gagne et al., 2020": (
        "Gagne, C., Zika, O., Dayan, P., & Bishop, S. J. (2020). Impaired adaptation of learning "
        "to contingency volatility in internalizing psychopathology. eLife, 9, e61387."
    ),
    "Gershman, 2018": (
        "Gershman, S. J. (2018). Deconstructing the human algorithms for exploration. Cognition, "
        "173, 34–42."
    ),
    "Gläscher et al., 2009": (
        "Gläscher, J., Hampton, A. N., & O'Doherty, J. P. (2009). Determining a role for "
        "ventromedial prefrontal cortex in encoding action-based value signals during "
        "reward-related decision making. Cerebral Cortex, 19, 483–495."
    ),
    "Guitart-Masip et al., 2012": (
        "Guitart-Masip, M., Huys, Q. J. M., Fuentemilla, L., Dayan, P., Duzel, E., & Dolan, R. J."
        " (2012). Go and no-go learning in reward and punishment: Interactions between affect and"
        " effect. NeuroImage, 62, 154–166."
    ),
    "Haines, Vassileva & Ahn, 2018": (
        "Haines, N., Vassileva, J., & Ahn, W.-Y. (2018). The Outcome-Representation Learning "
        "model: A novel reinforcement learning model of the Iowa Gambling Task. Cognitive "
        "Science, 42, 2534–2561."
    ),
    "Hoffman & Gelman, 2014": (
        "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler. Journal of Machine Learning "
        "Research, 15, 1593–1623."
    ),
    "Li et al., 2011": (
        "Li, J., Schiller, D., Schoenbaum, G., Phelps, E. A., & Daw, N. D. (2011). Differential "
        "roles of human striatum and amygdala in associative learning. Nature Neuroscience, 14, "
        "1250–1252."
    ),
    "Mathys et al., 2011": (
        "Mathys, C., Daunizeau, J., Friston, K. J., & Stephan, K. E. (2011). A Bayesian foundation "
        "for individual learning under uncertainty. Frontiers in Human Neuroscience, 5, 39."
    ),
    "Miletić et al., 2021": (
        "Miletić, S., Boag, R. J., Trutti, A. C., Stevenson, N., Forstmann, B. U., & Heathcote, A. "
        "(2021). A new model of decision processing in instrumental learning tasks. eLife, 10, "
        "e63055."
    ),
    "Palminteri, Lefebvre et al., 2017": (
        "Palminteri, S., Lefebvre, G., Kilford, E. J., & Blakemore, S.-J. (2017). Confirmation "
        "bias in human reinforcement learning: Evidence from counterfactual feedback processing. "
        "PLoS Computational Biology, 13, e1005684."
    ),
    "Palminteri, Wyart & Koechlin, 2017": (
        "Palminteri, S., Wyart, V., & Koechlin, E. (2017). The importance of falsification in "
        "computational cognitive modeling. Trends in Cognitive Sciences, 21, 425–433."
    ),
    "Pedersen, Frank & Biele, 2017": (
        "Pedersen, M. L., Frank, M. J., & Biele, G. (2017). The drift diffusion model as the "
        "choice rule in reinforcement learning. Psychonomic Bulletin & Review, 24, 1234–1251."
    ),
    "Phan et al., 2019": (
        "Phan, D., Pradhan, N., & Jankowiak, M. (2019). Composable effects for flexible and "
        "accelerated probabilistic programming in NumPyro. arXiv:1912.11554."
    ),
    "Piray & Daw, 2020": (
        "Piray, P., & Daw, N. D. (2020). A simple model for learning in volatile environments. "
        "PLoS Computational Biology, 16, e1007963."
    ),
    "Ratcliff, 1978": (
        "Ratcliff, R. (1978). A theory of memory retrieval. Psychological Review, 85, 59–108."
    ),
    "Rescorla & Wagner, 1972": (
        "Rescorla, R. A., & Wagner, A. R. (1972). A theory of Pavlovian conditioning: Variations "
        "in the effectiveness of reinforcement and nonreinforcement. In A. H. Black & W. F. "
        "Prokasy (Eds.), Classical conditioning II (pp. 64–99). Appleton-Century-Crofts."
    ),
    "Rigoux et al., 2014": (
        "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model "
        "selection for group studies – revisited. NeuroImage, 84, 971–985."
    ),
    "Seymour et al., 2012": (
        "Seymour, B., Daw, N. D., Roiser, J. P., Dayan, P., & Dolan, R. (2012). Serotonin "
        "selectively modulates reward value in human decision-making. Journal of Neuroscience, "
        "32, 5833–5842."
    ),
    "Stephan et al., 2009": (
        "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). "
        "Bayesian model selection for group studies. NeuroImage, 46, 1004–1017."
    ),
    "Vehtari et al., 2017": (
        "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using "
        "leave-one-out cross-validation and WAIC. Statistics and Computing, 27, 1413–1432."
    ),
    "Vehtari et al., 2021": (
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
        "Rank-normalization, folding, and localization: An improved R-hat for assessing "
        "convergence of MCMC. Bayesian Analysis, 16, 667–718."
    ),
    "Wilson & Collins, 2019": (
        "Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for the computational "
        "modeling of behavioral data. eLife, 8, e49547."
    ),
    "Worthy, Pang & Byrne, 2013": (
        "Worthy, D. A., Pang, B., & Byrne, K. A. (2013). Decomposing the roles of perseveration "
        "and expected value representation in models of the Iowa gambling task. Frontiers in "
        "Psychology, 4, 640."
    ),
    "Yu & Meng, 2011": (
        "Yu, Y., & Meng, X.-L. (2011). To center or not to center: That is not the question. "
        "Journal of Computational and Graphical Statistics, 20, 531–570."
    ),
}


def find_references(text: str) -> list[str]:
    """Return the full reference of each work that `text` cites as `Name, 2000` or `Name (2000)`."""
    text = re.sub(r" \((\d{4})\)", r", \1", text)
    return [reference for citation, reference in _REFERENCE_BY_CITATION.items() if citation in text]
