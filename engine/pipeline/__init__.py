"""The graph nodes of an analysis. They read the settings, and leave all statistics to pure functions.

Each module depends only on those above it:

    context          the request, and the graph specialized for it
    sources          a simulation or files, transformed into a preliminary table
    exposure         the history of the rows, and the test rows that aggregates omit
    data             the table, its groups and each group's dataset
    test_set         the split, the status of the test set and the hidden cells
    fit              the calls of `fit_dataset`, and the couplings between groups
    model_selection  the degree, the comparison of families and their stability
    seal             opening the test set, and its scores
    inference, calibration, bias_variance, groups

Other packages reach the nodes through this module. It imports them lazily, so that the first plot loads
only what it needs.
"""

lazy from engine.pipeline.bias_variance import (
    get_bias_variance as get_bias_variance,
    get_bias_variance_by_family as get_bias_variance_by_family,
    get_bias_variance_by_sample_size as get_bias_variance_by_sample_size,
    get_learning_curve as get_learning_curve,
    get_polynomial_bias_variance as get_polynomial_bias_variance,
    get_reference_fit as get_reference_fit,
    get_viewed_candidate as get_viewed_candidate,
    get_viewed_complexity_index as get_viewed_complexity_index,
    get_viewed_family as get_viewed_family,
    get_viewed_fit_path as get_viewed_fit_path,
)
lazy from engine.pipeline.calibration import (
    get_acceptance as get_acceptance,
    get_back_calculation as get_back_calculation,
    get_calibration as get_calibration,
    get_default_criteria as get_default_criteria,
    get_detection_limits as get_detection_limits,
    get_dilution_column as get_dilution_column,
    get_failing_entry_indices as get_failing_entry_indices,
    get_inverse_predictions as get_inverse_predictions,
    get_inverse_query as get_inverse_query,
    get_inversion_grid as get_inversion_grid,
    get_masked_table as get_masked_table,
    get_name_column as get_name_column,
    get_reading_covariates as get_reading_covariates,
    get_readings as get_readings,
    get_replicate_means as get_replicate_means,
    get_sample_entries as get_sample_entries,
    get_sample_flags as get_sample_flags,
    get_samples as get_samples,
    get_varying_predictors as get_varying_predictors,
    get_weighting_scores as get_weighting_scores,
    has_samples as has_samples,
    has_verdict as has_verdict,
    is_calibration as is_calibration,
    is_run_accepted as is_run_accepted,
    make_response_predictor as make_response_predictor,
)
lazy from engine.pipeline.data import (
    get_column_settings as get_column_settings,
    get_dataset as get_dataset,
    get_full_sample_types as get_full_sample_types,
    get_full_table as get_full_table,
    get_groups as get_groups,
    get_table as get_table,
    get_transform_log as get_transform_log,
    is_all_groups_view as is_all_groups_view,
    map_groups as map_groups,
)
lazy from engine.pipeline.exposure import (
    get_aggregate_assignment as get_aggregate_assignment,
    get_data_id as get_data_id,
    get_row_history as get_row_history,
    release_rows as release_rows,
)
lazy from engine.pipeline.fit import (
    get_dataset_fit as get_dataset_fit,
    get_degree_sweep as get_degree_sweep,
    get_fit_result as get_fit_result,
    get_fit_settings as get_fit_settings,
    get_group_comparison as get_group_comparison,
    get_noise_model as get_noise_model,
    get_selected_model as get_selected_model,
    get_unconstrained_group_comparison as get_unconstrained_group_comparison,
    get_validation_curve as get_validation_curve,
    has_stored_model as has_stored_model,
    uses_common_form as uses_common_form,
)
lazy from engine.pipeline.groups import (
    MAX_DETAILED_GROUPS as MAX_DETAILED_GROUPS,
    are_all_runs_accepted as are_all_runs_accepted,
    get_contrasts as get_contrasts,
    get_control_charts as get_control_charts,
    get_fitted_group_names as get_fitted_group_names,
    get_group_errors as get_group_errors,
    get_timeline as get_timeline,
    get_unopened_seals as get_unopened_seals,
    has_timeline_view as has_timeline_view,
    is_multi_group_view as is_multi_group_view,
    is_single_group_view as is_single_group_view,
    make_group_switch as make_group_switch,
    should_show_samples_tab as should_show_samples_tab,
)
lazy from engine.pipeline.inference import (
    get_diagnostics as get_diagnostics,
    get_equation as get_equation,
    get_inlier_fit_result as get_inlier_fit_result,
    get_prediction_query as get_prediction_query,
    get_predictions as get_predictions,
    get_tied_degrees as get_tied_degrees,
    get_tied_fit_path as get_tied_fit_path,
)
lazy from engine.pipeline.model_selection import (
    get_criteria as get_criteria,
    get_deciding_comparison as get_deciding_comparison,
    get_degree_stability as get_degree_stability,
    get_family_stability as get_family_stability,
    get_locked_selection as get_locked_selection,
    get_model_comparison as get_model_comparison,
    get_model_selector as get_model_selector,
    get_rule as get_rule,
    get_saved_selections as get_saved_selections,
    get_selected_candidate as get_selected_candidate,
    get_selected_degree as get_selected_degree,
    get_selection_bias as get_selection_bias,
    get_viewed_degree as get_viewed_degree,
    get_viewed_degree_and_range as get_viewed_degree_and_range,
)
lazy from engine.pipeline.seal import (
    get_polynomial_test_scores as get_polynomial_test_scores,
    get_seal as get_seal,
    get_selected_test_scores as get_selected_test_scores,
    get_test_set_status as get_test_set_status,
)
lazy from engine.pipeline.sources import (
    get_group_columns as get_group_columns,
    get_simulation as get_simulation,
    get_source_tables as get_source_tables,
)
lazy from engine.pipeline.test_set import (
    get_cell_mask as get_cell_mask,
    get_exported_simulation as get_exported_simulation,
    get_exposure_status as get_exposure_status,
    get_final_subset_name as get_final_subset_name,
    get_folded_observations as get_folded_observations,
    get_row_digest as get_row_digest,
    get_split as get_split,
    get_split_dataset as get_split_dataset,
    has_test_set as has_test_set,
    is_sealed as is_sealed,
)
