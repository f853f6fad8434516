<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="gateway" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="http">
    <property name="contextPath">/hooks/gateway</property>
  </from>
  <mapping type="json" customMapping="enable">
    <property>
      <from jsonPath="$.device.serial"/>
      <to name="meta_serial" type="long"/>
    </property>
    <property>
      <from jsonPath="$.device.room"/>
      <to name="room" type="string"/>
    </property>
    <property>
      <from jsonPath="$.values[?@.unit == 'C'].value"/>
      <to name="celsius" type="double"/>
    </property>
    <property>
      <from jsonPath="$.device.battery"/>
      <to name="onBattery" type="bool" default="false"/>
    </property>
  </mapping>
  <to streamName="sensor.reading" version="1.0.0"/>
</eventReceiver>
