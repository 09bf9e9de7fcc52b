# For each built-in kind: the part of its spec's schema that bears on placement, written down from the
# named file of its provider's API types; a spec from a machine template; and the spec with its group.
AWSMachine: # cluster-api-provider-aws, api/v1beta2/awsmachine_types.go
  schema:
    required: [instanceType]
    properties:
      instanceType: {type: string}
      placementGroupName: {type: string}
      placementGroupPartition: {type: integer, minimum: 1, maximum: 7}
  template: {instanceType: m7i.large, placementGroupPartition: 2}
  placed: {instanceType: m7i.large, placementGroupPartition: 2, placementGroupName: pg-b}
  unset: [{placementGroupName: ""}]
  chosen: [{placementGroupName: mine}]
HCloudMachine: # cluster-api-provider-hetzner, api/v1beta1/hcloudmachine_types.go
  schema:
    required: [type]
    properties:
      type: {type: string}
      imageName: {type: string, minLength: 1}
      placementGroupName: {type: string}
  template: {type: cpx32, imageName: ubuntu}
  placed: {type: cpx32, imageName: ubuntu, placementGroupName: pg-b}
  chosen: [{placementGroupName: mine}]
OpenStackMachine: # cluster-api-provider-openstack, ServerGroupParam and ServerGroupFilter
  schema:
    properties:
      flavor: {type: string}
      serverGroup:
        type: object
        minProperties: 1
        maxProperties: 1
        properties:
          id: {type: string, format: uuid}
          filter:
            type: object
            minProperties: 1
            properties:
              name: {type: string}
  template: {flavor: m1.large}
  placed: {flavor: m1.large, serverGroup: {filter: {name: pg-b}}}
  chosen:
    - {serverGroup: {filter: {name: mine}}}
    - {serverGroup: {id: 7d1f0e0c-5d0b-4a52-9f0a-3c1e8a6b2f11}}
ScalewayMachine: # cluster-api-provider-scaleway, api/v1alpha2/scalewaymachine_types.go
  schema:
    required: [commercialType]
    properties:
      commercialType: {type: string, minLength: 1, maxLength: 20}
      placementGroup:
        type: object
        minProperties: 1
        maxProperties: 1
        properties:
          id: {type: string}
          name: {type: string, minLength: 1, maxLength: 100}
  template: {commercialType: PRO2-S}
  placed: {commercialType: PRO2-S, placementGroup: {name: pg-b}}
  chosen:
    - {placementGroup: {name: mine}}
    - {placementGroup: {id: 7d1f0e0c-5d0b-4a52-9f0a-3c1e8a6b2f11}}
LinodeMachine: # cluster-api-provider-linode, api/v1alpha2/linodemachine_types.go
  schema:
    required: [region, type]
    properties:
      region: {type: string}
      type: {type: string}
      placementGroupRef: &objectReference
        type: object
        properties:
          kind: {type: string}
          name: {type: string}
          namespace: {type: string}
  template: {region: us-ord, type: g6-standard-2, placementGroupRef: {namespace: shared}}
  placed: {region: us-ord, type: g6-standard-2, placementGroupRef: {namespace: shared, name: pg-b}}
  chosen: [{placementGroupRef: {name: mine}}]
CloudStackMachine: # cluster-api-provider-cloudstack, api/v1beta3/cloudstackmachine_types.go
  schema:
    properties:
      affinity: {type: string}
      affinityGroupIDs: {type: array, items: {type: string}}
      cloudstackAffinityRef: *objectReference
  template: {affinity: anti}
  placed: {affinity: anti, cloudstackAffinityRef: {name: pg-b}}
  unset: [{affinityGroupIDs: []}]
  chosen:
    - {cloudstackAffinityRef: {name: mine}}
    - {affinity: "no", affinityGroupIDs: [7d1f0e0c-5d0b-4a52-9f0a-3c1e8a6b2f11]}
